# SPDX-License-Identifier: MIT
"""What a service's processes use, by their own counts or their cgroup's."""
import os
import time
from contextlib import suppress
from pathlib import Path

MIB = 1 << 20
KTHREADD = 2


def figures(path: Path) -> dict[str, int]:
    """Of a file whose lines are a name and a number."""
    lines = (line.split() for line in path.read_text().splitlines())
    return {line[0]: int(line[1]) for line in lines if line[1].isdigit()}


def family(ancestor: int) -> dict[int, float]:
    """@ancestor and its descendants, with the CPU seconds of each."""
    children: dict[int, list[int]] = {}
    ticks = {}
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with suppress(OSError):
            stat = Path(f"/proc/{pid}/stat").read_bytes()
            _state, parent, *rest = stat.rpartition(b")")[2].split()
            children.setdefault(int(parent), []).append(pid)
            ticks[pid] = sum(map(int, rest[9:13]))  # utime to cstime
    pids = [ancestor] if ancestor in ticks else []
    for pid in pids:
        pids += children.get(pid, [])
    return {pid: ticks[pid] / os.sysconf("SC_CLK_TCK") for pid in pids}


class Meter:
    """For a machine that we share, and on which we may have no rights."""

    def join(self) -> None:
        """Called by the service's first process, before exec."""

    def close(self) -> None:
        pass

    def mib(self, leader: int) -> float:
        kib = 0
        for pid in family(leader):
            with suppress(FileNotFoundError, ProcessLookupError):
                rollup = figures(Path(f"/proc/{pid}/smaps_rollup"))
                kib += rollup.get("Pss_Anon:", 0)
        return kib / 1024

    def cpu_seconds(self, leader: int) -> dict[int, float]:
        return family(leader)

    def shared_mib(self) -> float:
        return 0

    def oom_killed(self) -> bool:
        return False


class CgroupMeter(Meter):
    """For a guest. Only the charge shows a huge page that is partly freed."""

    def __init__(self, limit_mib: float | None) -> None:
        self.group = Path(f"/sys/fs/cgroup/bench-{os.getpid()}")
        self.group.mkdir()
        if limit_mib:
            (self.group / "memory.max").write_text(str(int(limit_mib * MIB)))
            (self.group / "memory.oom.group").write_text("1")
        # The service's user could not open it.
        self.procs = os.open(self.group / "cgroup.procs", os.O_WRONLY)

    def join(self) -> None:
        os.write(self.procs, b"0")

    def close(self) -> None:
        os.close(self.procs)
        (self.group / "cgroup.kill").write_text("1")
        for _ in range(300):
            if not figures(self.group / "cgroup.events")["populated"]:
                break
            time.sleep(0.1)
        self.group.rmdir()

    def mib(self, leader: int) -> float:
        file = figures(self.group / "memory.stat")["file"]
        return (int((self.group / "memory.current").read_text()) - file) / MIB

    def cpu_seconds(self, leader: int) -> dict[int, float]:
        """The module's worker and khugepaged work for the service too."""
        return family(leader) | family(KTHREADD)

    def shared_mib(self) -> float:
        """The part of "file" that a limit cannot squeeze out."""
        return figures(self.group / "memory.stat")["shmem"] / MIB

    def oom_killed(self) -> bool:
        return figures(self.group / "memory.events")["oom_kill"] > 0
