# SPDX-License-Identifier: MIT
"""Fill the heap, drop nearly all of it, sleep, and show what stays resident."""

import os
import time


def report(step):
    with open("/proc/self/statm") as statm:
        resident = int(statm.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    print(f"{step:<34}{resident >> 20:>5} MiB resident", flush=True)


report("started")
documents = [b"x" * (16 + i * 37 % 8000) for i in range(50_000)]
report(f"made {len(documents):,} documents")
documents = documents[::200]
report(f"kept {len(documents):,} of them")
time.sleep(3)
report("slept for 3 s")
if os.path.exists("/proc/kspan/procs"):
    with open("/proc/kspan/procs") as procs:
        print(f"\n/proc/kspan/procs:\n{procs.read()}", end="")
print(flush=True)
