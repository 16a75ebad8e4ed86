// SPDX-License-Identifier: MIT
/* Whether the dynamic loader will honour LD_PRELOAD for a program. */
#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "command.h"
#include "text.h"

/* The kernel's limits on "#!" lines. */
#define SCRIPT_DEPTH	5
#define SCRIPT_LINE	256

union head {
	Elf64_Ehdr elf;
	char text[SCRIPT_LINE + 1];
};

extern const Elf64_Ehdr own_header __asm__("__ehdr_start");

static bool is_program(const char *path)
{
	struct stat info;

	return !stat(path, &info) && S_ISREG(info.st_mode) &&
	       !access(path, X_OK);
}

static char *search_path(const char *name)
{
	const char *list = getenv("PATH") ?: "/bin:/usr/bin";

	if (strchr(name, '/'))
		return is_program(name) ? must(strdup(name)) : NULL;

	do {
		int length = (int)strcspn(list, ":");
		char *path = format("%.*s%s%s", length, list, length ? "/" : "",
				    name);

		if (is_program(path))
			return path;
		free(path);
		list += length;
	} while (*list++);
	return NULL;
}

static const char *privilege_of(const char *path)
{
	struct statvfs mount;
	struct stat info;

	if (stat(path, &info) || prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1 ||
	    (!statvfs(path, &mount) && (mount.f_flag & ST_NOSUID)))
		return NULL;
	if ((info.st_mode & S_ISUID) && info.st_uid != getuid())
		return "is setuid";
	if ((info.st_mode & S_ISGID) && info.st_gid != getgid())
		return "is setgid";
	if (getuid() && getxattr(path, "security.capability", NULL, 0) > 0)
		return "has file capabilities";
	return NULL;
}

static const char *elf_obstacle(int fd, const Elf64_Ehdr *elf)
{
	Elf64_Phdr segment;

	if (memcmp(elf->e_ident, ELFMAG, SELFMAG))
		return NULL;
	if (elf->e_ident[EI_CLASS] != own_header.e_ident[EI_CLASS] ||
	    elf->e_machine != own_header.e_machine)
		return "is for another architecture";

	for (size_t i = 0; i < elf->e_phnum; i++)
		if (pread(fd, &segment, sizeof(segment),
			  (off_t)(elf->e_phoff + i * sizeof(segment))) > 0 &&
		    segment.p_type == PT_INTERP)
			return NULL;
	return "is statically linked";
}

/* Returns @path's interpreter, to be freed, if it is a script. */
static char *inspect(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	const char *obstacle = NULL;
	union head head = { .text = "" };
	char shown[TEXT_MAX];

	if (fd >= 0) {
		if (read(fd, head.text, SCRIPT_LINE) > 0)
			obstacle = elf_obstacle(fd, &head.elf);
		close(fd);
	}
	if (!strncmp(head.text, "#!", 2))
		return must(strdup(strtok(head.text + 2, " \t\n") ?: ""));

	obstacle = obstacle ?: privilege_of(path);
	if (obstacle) {
		text_printable(shown, path, TEXT_MAX);
		warnx("%s %s, so libshim cannot be preloaded into it", shown,
		      obstacle);
	}
	return NULL;
}

void warn_unless_preloadable(const char *name)
{
	char *path = search_path(name);

	for (int depth = 0; path && depth <= SCRIPT_DEPTH; depth++) {
		char *interpreter = inspect(path);

		free(path);
		path = interpreter;
	}
	free(path);
}
