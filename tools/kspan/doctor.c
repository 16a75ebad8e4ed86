// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "command.h"
#include "libshim/base/parse.h"
#include "table.h"
#include "text.h"
#include "uapi/kspan_uapi.h"

#define THP		"/sys/kernel/mm/transparent_hugepage/enabled"
#define RECLAIM		"/sys/module/kspan/parameters/reclaim"
#define SECURE_BOOT	"/sys/firmware/efi/efivars/" \
			"SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
#define DKMS_KEY	"/var/lib/dkms/mok.pub"
#define UBUNTU_KEY	"/var/lib/shim-signed/mok/MOK.der"
#define PRELOAD_LIST	"/etc/ld.so.preload"

#define MOST_LISTED	10

static bool any_problem;

#define finding(verdict, topic, fmt, ...) \
	printf("%-8s%-12s" fmt "\n", verdict, topic, ##__VA_ARGS__)
#define good(...)	finding("ok", __VA_ARGS__)
#define note(...)	finding("note", __VA_ARGS__)
#define problem(...)	(any_problem = true, finding("PROBLEM", __VA_ARGS__))
#define advise(...)	finding("", "", __VA_ARGS__)

static bool exists(const char *pattern)
{
	glob_t found;
	bool any = !glob(pattern, GLOB_BRACE, NULL, &found);

	globfree(&found);
	return any;
}

/* The start of a file, valid until the next call; all zero if unreadable. */
static const char *head_of(const char *path)
{
	FILE *file = fopen(path, "re");
	static char text[128];

	memset(text, 0, sizeof(text));
	if (file) {
		text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
		fclose(file);
	}
	return text;
}

static bool in_container(void)
{
	return exists("{/.dockerenv,/run/.containerenv,/run/systemd/container}") ||
	       getenv("KUBERNETES_SERVICE_HOST");
}

/* The value of an EFI variable follows four bytes of attributes. */
static bool signatures_required(void)
{
	return head_of(SECURE_BOOT)[4] == 1 ||
	       *head_of("/sys/module/module/parameters/sig_enforce") == 'Y';
}

static bool like_ubuntu(void)
{
	char *release = read_file("/etc/os-release"), *rest = release, *line;
	bool found = false;

	while (!found && (line = strsep(&rest, "\n")))
		found = !strncmp(line, "ID", 2) && strstr(line, "ubuntu");
	free(release);
	return found;
}

/* DKMS goes by the distribution, and makes the key at its first build. */
static const char *signing_key(void)
{
	if (like_ubuntu() || (exists(UBUNTU_KEY) && !exists(DKMS_KEY)))
		return UBUNTU_KEY;
	return DKMS_KEY;
}

static void check_library(void)
{
	char *directory = library_directory();

	if (directory) {
		good("library", "%s/" LIBSHIM_SONAME, directory);
	} else {
		problem("library", LIBSHIM_SONAME " is missing");
		advise("Install it along with this command.");
	}
	free(directory);
}

static void advise_building(void)
{
	struct utsname kernel;
	char *built;

	uname(&kernel);
	built = format("/lib/modules/%s/{updates/dkms,updates,extra}/kspan.ko*",
		       kernel.release);
	if (!exists(built)) {
		advise("It is not installed for this kernel. Install kspan-dkms");
		advise("and linux-headers-%s.", kernel.release);
	}
	advise("As root: modprobe kspan");
	free(built);
}

static void advise_loading(void)
{
	if (in_container()) {
		advise("This is a container: load it on the host, and start");
		advise("the container with --device " KSPAN_DEVICE ".");
	} else if (!exists("/proc/modules") ||
		   *head_of("/proc/sys/kernel/modules_disabled") == '1') {
		advise("This kernel does not load modules.");
	} else {
		advise_building();
	}
	if (signatures_required()) {
		advise("Secure Boot or sig_enforce demands a signed module.");
		advise("Enrol the key of DKMS, then reboot and confirm:");
		advise("mokutil --import %s", signing_key());
	}
}

static bool check_module(void)
{
	if (exists("{/sys/module/kspan,/proc/kspan," KSPAN_DEVICE "}")) {
		good("module", "loaded");
		return true;
	}
	problem("module", "not loaded, so programs use the embedded back end");
	advise_loading();
	return false;
}

static void advise_sandbox(void)
{
	advise("A container needs --device " KSPAN_DEVICE ".");
	advise("A systemd unit with PrivateDevices= or DevicePolicy= needs");
	advise("BindPaths=-" KSPAN_DEVICE " and DeviceAllow=" KSPAN_DEVICE ".");
}

/* Returns whether the module has answered @query. */
static bool check_device(struct kspan_request *query)
{
	int fd = open(KSPAN_DEVICE, O_RDWR | O_CLOEXEC);
	int cause = fd < 0 || ioctl(fd, KSPAN_IOC_REQUEST, query) ? errno : 0;

	if (fd >= 0)
		close(fd);
	if (!cause) {
		good("device", KSPAN_DEVICE " answers");
		return true;
	}

	problem("device", KSPAN_DEVICE ": %s", strerror(cause));
	if (cause == EACCES)
		advise("Its mode should be 0666: look in /etc/udev/rules.d.");
	else if (cause == ENOENT || cause == EPERM)
		advise_sandbox();
	else
		advise("Reload the module: it may be of another version.");
	return false;
}

/* What the words of drop_reason and huge_copy mean, and what can be done. */
static const struct explanation {
	const char *word;
	const char *lines[3];
} drop_reasons[] = {
	{ "zap_exported", { "It uses this kernel's zap export, proved at load." } },
	{ "zap_not_exported", {
		"It was built without a distribution's zap export, so it",
		"uses unmap_mapping_pages(), proved at load." } },
	{ "untrusted_kernel", {
		"This kernel is not among the module's trusted_kernels.",
		"Upgrade kspan, or see man 4 kspan to take the risk." } },
	{ "no_scratch", {
		"The module had no memory to try its own way on. Load it",
		"again, from a process whose memory is not locked." } },
	{ "zap_failed", { "The module's zap failed its proof. Please report it." } },
	{ "rmap_failed", { "Dropping under pressure failed its proof. Please report it." } },
	{ NULL }
}, huge_reasons[] = {
	{ "no_scratch", {
		"The module got no huge page to try that on. If huge pages",
		"have been switched on since, load it again." } },
	{ "failed", { "Copying one failed its proof. Please report it." } },
	{ NULL }
};

static void explain(const struct explanation *known, const char *word)
{
	while (known->word && strcmp(known->word, word))
		known++;
	for (const char *const *line = known->lines; *line; line++)
		advise("%s", *line);
}

static void check_dropping(const struct kspan_request *reply)
{
	struct table stats;
	const char *huge;

	table_read(&stats, MACHINE);
	huge = table_get(&stats, 0, "huge_copy").text;
	if (reply->traits & KSPAN_TRAIT_ZAP)
		good("reclaim", "zap: the module takes pages even from sleepers");
	else
		note("reclaim", "madvise: each process drops its own pages");
	explain(drop_reasons, table_get(&stats, 0, "drop_reason").text);

	if (reply->traits & KSPAN_TRAIT_ZAP && *huge && strcmp(huge, "proved")) {
		note("reclaim", "partly used huge pages stay until memory is short");
		explain(huge_reasons, huge);
	}
	table_free(&stats);
}

static void check_reclaim(const struct kspan_request *reply)
{
	if (*head_of(RECLAIM) == 'N') {
		problem("reclaim", "switched off");
		advise("As root: echo 1 >" RECLAIM);
	} else {
		check_dropping(reply);
	}
}

static void check_huge_pages(void)
{
	const char *mode = strchr(head_of(THP), '[');

	if (!mode) {
		note("huge pages", "not available, so large heaps are slower");
	} else if (!strncmp(mode, "[never]", strlen("[never]"))) {
		note("huge pages", "never, so large heaps are slower");
		advise("As root: echo madvise >" THP);
	} else if (prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0) > 0) {
		note("huge pages", "disabled by a parent of this process");
	} else {
		good("huge pages", "%.*s", (int)strcspn(mode + 1, "]"), mode + 1);
	}
}

static void check_settings(void)
{
	if (parse_word(getenv("KSPAN_BACKEND") ?: "", "embedded"))
		note("settings", "KSPAN_BACKEND=embedded bypasses the module");
}

static bool preloaded_everywhere(void)
{
	char *list = read_file(PRELOAD_LIST), *rest = list, *line;
	bool found = false;

	while (!found && (line = strsep(&rest, "\n")))
		found = strstr(strsep(&line, "#"), "libshim.so");
	free(list);
	return found;
}

static void check_preload(void)
{
	if (!preloaded_everywhere())
		return;
	note("preload", PRELOAD_LIST " makes even rmmod use the module");
	advise("To unload it, take libshim out of that file and restart what");
	advise("kspan stats lists. If rmmod is the only user, this will do:");
	advise("KSPAN_BACKEND=embedded rmmod kspan");
}

static void show_stray(pid_t pid, enum absence absence)
{
	char *path = format("/proc/%d/comm", pid), name[TEXT_MAX];
	const char *line = head_of(path);

	text_printable(name, strndupa(line, strlen(line) - 1), TEXT_MAX);
	note("process", "%d (%s) %s", pid, name, absence_text(absence));
	free(path);
}

/* libshim falls back without a word, so this is where one finds out. */
static void check_processes(void)
{
	bool sandboxed = false, detached = false;
	size_t strays = 0;
	glob_t found;

	glob("/proc/[0-9]*", 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		pid_t pid = (pid_t)strtol(basename(found.gl_pathv[i]), NULL, 10);
		enum absence absence = absence_of(pid);

		sandboxed |= absence == NO_DEVICE;
		detached |= absence == DETACHED;
		if (absence >= NO_DEVICE && strays++ < MOST_LISTED)
			show_stray(pid, absence);
	}
	globfree(&found);

	if (strays > MOST_LISTED)
		advise("There are %zu more.", strays - MOST_LISTED);
	if (detached)
		advise("Restart a process that began before the module did.");
	if (sandboxed)
		advise_sandbox();
}

static int doctor_main(int argc, char **argv)
{
	static const struct option options[] = { HELP_OPTION, { NULL } };
	struct kspan_request query = { .command = KSPAN_QUERY };
	bool reachable;

	next_option(argc, argv, ":h", options);
	if (optind < argc)
		misuse("unexpected argument '%s'", argv[optind]);

	check_library();
	reachable = check_module() && check_device(&query);
	if (reachable)
		check_reclaim(&query);
	else
		note("reclaim", "madvise: each process drops its own pages");
	check_huge_pages();
	check_settings();
	if (reachable) {
		check_preload();
		check_processes();
	}
	return any_problem ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command doctor_command = {
	.name = "doctor",
	.arguments = "",
	.summary = "Check the set-up, and say what to do about each problem",
	.main = doctor_main,
};
