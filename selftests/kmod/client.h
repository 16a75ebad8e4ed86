/* SPDX-License-Identifier: GPL-2.0-only */
/* A caller of the uapi by either entry, written from its header alone. */
#ifndef SELFTESTS_CLIENT_H
#define SELFTESTS_CLIENT_H

#include <sys/ioctl.h>

#include "selftests/guest.h"
#include "uapi/kspan_uapi.h"

#define BLOCK		KSPAN_BLOCK_PAGES
#define ARENA_PAGES	(4 * BLOCK)

/* In place of an errno, for a ring that nobody answered. */
#define UNANSWERED	(-1)

enum entry { BY_IOCTL, BY_DOORBELL };

struct client {
	int fd;			/* closed, if there is a mailbox */
	struct kspan_mailbox *mailbox;
	__u64 base;		/* the arena's first page, at a block's start */
	struct kspan_request reply;
	__u64 runs[KSPAN_BATCH_MAX];
};

static inline char *address_of(__u64 page)
{
	return (char *)(page << KSPAN_PAGE_SHIFT);
}

/* Our page numbers, rounded to pages of the CPU, which may be larger. */
static inline __u64 whole_cpu_pages_down(__u64 page)
{
	return (page * KSPAN_PAGE_SIZE & -cpu_page_size()) / KSPAN_PAGE_SIZE;
}

static inline __u64 whole_cpu_pages_up(__u64 page)
{
	return whole_cpu_pages_down(page + (cpu_page_size() - 1) /
					   KSPAN_PAGE_SIZE);
}

static inline void *map_anonymous(void *at, size_t size)
{
	void *memory = mmap(at, size, PROT_READ | PROT_WRITE, MAP_PRIVATE |
			    MAP_ANONYMOUS | (at ? MAP_FIXED : 0), -1, 0);

	CHECK(memory != MAP_FAILED);
	return memory;
}

static inline int open_device(void)
{
	int fd = open(KSPAN_DEVICE, O_RDWR);

	CHECK(fd >= 0);
	return fd;
}

static inline struct kspan_mailbox *map_doorbell(int fd, void *at)
{
	struct kspan_mailbox *mailbox;

	mailbox = mmap(at, sizeof(*mailbox), PROT_READ | PROT_WRITE,
		       MAP_SHARED | (at ? MAP_FIXED : 0), fd, 0);
	if (mailbox == MAP_FAILED)
		return NULL;
	mailbox->magic = KSPAN_MAILBOX_MAGIC;
	mailbox->shards = 1;
	return mailbox;
}

static inline int ring(struct kspan_mailbox *mailbox)
{
	mailbox->asked++;
	madvise(mailbox, 1, MADV_WILLNEED);
	return mailbox->answered == mailbox->asked ? (int)mailbox->error :
						     UNANSWERED;
}

/* Returns zero or an errno, and leaves the rest in @client->reply. */
static inline int ask(struct client *client, struct kspan_request request)
{
	int err;

	client->reply = request;
	if (!client->mailbox)
		return ioctl(client->fd, KSPAN_IOC_REQUEST, &client->reply) ?
		       errno : 0;

	client->mailbox->request = request;
	err = ring(client->mailbox);
	client->reply = client->mailbox->request;
	return err;
}

#define ASK(client, ...) ask(client, (struct kspan_request){ __VA_ARGS__ })

/* For the commands that hand out runs, into @client->runs. */
#define ASK_RUNS(client, ...) ASK(client, __VA_ARGS__,			\
				  .runs = (uintptr_t)(client)->runs,	\
				  .count = KSPAN_BATCH_MAX)

#define PUT(client, ...) ASK(client, KSPAN_PUT,				\
			     .runs = (uintptr_t)(__u64[]){ __VA_ARGS__ },\
			     .count = LENGTH(((__u64[]){ __VA_ARGS__ })))

/* A run, counted from the start of the arena. */
static inline __u64 run_at(const struct client *client, long offset,
			   __u64 pages, enum kspan_state state)
{
	return kspan_run(client->base + offset, pages, state);
}

/* Maps the arena, but makes no request. */
static inline void client_open(struct client *client, enum entry entry)
{
	char *memory = map_anonymous(NULL, (size_t)address_of(ARENA_PAGES +
							      2 * BLOCK));

	*client = (struct client){
		.fd = open_device(),
		.base = ((uintptr_t)memory / KSPAN_PAGE_SIZE + BLOCK) & -BLOCK,
	};
	if (entry == BY_DOORBELL) {
		client->mailbox = map_doorbell(client->fd, NULL);
		CHECK(client->mailbox);
		close(client->fd);
	}
}

/* An arena whose pages are all held, and hold 'h'. */
static inline void client_add_arena(struct client *client)
{
	touch_pages(address_of(client->base), ARENA_PAGES * KSPAN_PAGE_SIZE,
		    'h');
	CHECK(!ASK(client, KSPAN_ADD, KSPAN_F_HELD, client->base, ARENA_PAGES));
}

static inline bool run_holds(__u64 run, char value)
{
	return pages_hold(address_of(kspan_run_first(run)),
			  kspan_run_pages(run) * KSPAN_PAGE_SIZE, value);
}

/* All that a caller can learn of its heap. */
struct snapshot {
	long mapped;
	__u64 free[KSPAN_BATCH_MAX];
};

static inline struct snapshot snapshot(struct client *client)
{
	struct snapshot snapshot = { .mapped = module_stat("mapped") };

	CHECK(!ASK(client, KSPAN_TAKE, .first = client->base - BLOCK,
		   .pages = ARENA_PAGES + 2 * BLOCK, .count = KSPAN_BATCH_MAX,
		   .runs = (uintptr_t)snapshot.free));
	CHECK(!client->reply.dirty && !client->reply.clean);
	CHECK(!client->reply.done ||
	      !ASK(client, KSPAN_PUT, .runs = (uintptr_t)snapshot.free,
		   .count = client->reply.done));
	return snapshot;
}

static inline bool is_unchanged(struct client *client,
				const struct snapshot *before)
{
	struct snapshot after = snapshot(client);

	return !memcmp(before, &after, sizeof(after));
}

/* Returns how many bytes the module dropped. */
static inline __u64 trim_self(void)
{
	struct kspan_trim trim = { .pid = getpid() };
	int fd = open_device();

	CHECK(!ioctl(fd, KSPAN_IOC_TRIM, &trim));
	close(fd);
	return trim.dropped;
}

#endif /* SELFTESTS_CLIENT_H */
