/* SPDX-License-Identifier: MIT */
/* What the figures in /proc/kspan mean. This drives every form of output. */
#ifndef KSPAN_FIELDS_H
#define KSPAN_FIELDS_H

#include <stdbool.h>

enum subject { MACHINE, USERS, PROCESSES, CLASSES, SHARED, MEMBERS, NR_SUBJECTS };

struct subject_info {
	const char *path;
	const char *key;	/* in JSON */
	const char *prefix;	/* of its metrics */
	const char *order;	/* the field that its rows are sorted by */

	/* For a file with no header, whose lines begin with their kind. */
	const char *kind;
	const char *header;
};

extern const struct subject_info subjects[NR_SUBJECTS];

enum unit { NUMBER, BYTES, USER, TEXT };

enum role {
	GAUGE,
	COUNTER,	/* only ever rises */
	KEY,		/* tells rows apart */
	DETAIL,		/* describes a row */
};

struct field {
	const char *name;
	enum unit unit;
	enum role role;
	/* In lists for people, 1 is the last to go when space is short. */
	int rank;
	const char *help;
};

/* NULL for a field of a newer module. */
const struct field *field_named(const char *name);

#endif /* KSPAN_FIELDS_H */
