// SPDX-License-Identifier: MIT
/* The C workloads. Those in C++ stay apart so that these load no libstdc++. */
#include "tools/bench/workloads/workload.h"

const struct workload *const families[] = {
	batch_workloads,
	replace_workloads,
	thread_workloads,
	process_workloads,
	program_workloads,
	NULL
};
