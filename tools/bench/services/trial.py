# SPDX-License-Identifier: MIT
"""One service on one allocator: start, bursts of load, idle."""
import sys
import time
from contextlib import ExitStack, closing
from multiprocessing import get_context
from pathlib import Path

from catalog import Allocator
from clients import Connection, Failure
from meters import Meter, family
from report import Sample
from stage import Stage

BURSTS = 3
PAUSE_SECONDS = 0.25
SAMPLE_SECONDS = 0.05
IDLE_SAMPLE_SECONDS = 0.25
SETTLE_SECONDS = 0.5
RESTING_CPU = 0.05  # a server's timers take some, above all if emulated
START_SECONDS = 300
BURST_SECONDS = 600


class Trial:
    def __init__(self, stage: Stage, allocator: Allocator, meter: Meter) -> None:
        self.stage, self.service = stage, stage.service
        self.allocator, self.meter = allocator, meter
        self.connections: list[Connection] = []
        self.samples: list[Sample] = []
        self.shared_mib = 0.0

    def run(self, scale: float, idle_seconds: float) -> None:
        with ExitStack() as stack:
            stack.enter_context(closing(self.meter))
            self.process = stack.enter_context(
                self.stage.running(self.allocator, self.meter))
            stack.callback(self.hang_up)
            try:
                self.measure(scale, idle_seconds)
            except (Failure, OSError):
                if not self.meter.oom_killed():
                    raise
            if self.meter.oom_killed():
                self.samples = [Sample(self.service.name, self.allocator.name,
                                       0, 0, "killed", 0)]
        if "libshim fell back" in self.stage.log():
            raise Failure("libshim fell back to another back end")

    def measure(self, scale: float, idle_seconds: float) -> None:
        self.connect()
        self.settle()
        pids = self.check_processes()
        self.began = time.monotonic()
        self.cpu_before = self.meter.cpu_seconds(self.process.pid)
        self.sample("start")
        total = max(1, round(self.service.requests * scale))
        for burst in range(BURSTS):
            self.rest("load", PAUSE_SECONDS, SAMPLE_SECONDS)
            self.burst(range(total * burst // BURSTS,
                             total * (burst + 1) // BURSTS))
        self.sample("done")
        self.rest("idle", idle_seconds, IDLE_SAMPLE_SECONDS)
        self.sample("end")
        if pids - self.check_processes():
            raise Failure("a process of the service died")

    def connect(self) -> None:
        """Waits for the server to listen, and opens the lasting connections."""
        deadline = time.monotonic() + START_SECONDS
        while True:
            try:
                self.service.client(self.stage.endpoint).close()
                break
            except (Failure, OSError):
                if (self.process.poll() is not None or
                        time.monotonic() > deadline):
                    raise
            time.sleep(0.1)
        self.connections = [self.service.client(self.stage.endpoint)
                            for _ in range(self.service.connections)]

    def settle(self) -> None:
        """A server may listen long before its last worker is up."""
        now = family(self.process.pid)
        for _ in range(round(START_SECONDS / SETTLE_SECONDS)):
            time.sleep(SETTLE_SECONDS)
            before, now = now, family(self.process.pid)
            if (now.keys() == before.keys() and sum(now.values()) <
                    sum(before.values()) + RESTING_CPU * SETTLE_SECONDS):
                return
        raise Failure("the service never came to rest")

    def hang_up(self) -> None:
        for connection in self.connections:
            connection.close()

    def check_processes(self) -> set[int]:
        """Where owner.so is loaded, it has checked who owns malloc."""
        pids = set(family(self.process.pid))
        for pid in pids:
            if "/owner.so" not in Path(f"/proc/{pid}/maps").read_text():
                raise Failure(f"process {pid} is not on the allocator")
        if self.allocator.needs_module:
            rows = Path("/proc/kspan/procs").read_text().splitlines()
            if set(map(str, pids)) - {row.split()[0] for row in rows}:
                raise Failure("a process is not on the module")
        return pids

    def ask(self, number: int) -> None:
        if self.connections:
            self.service.request(
                self.connections[number % len(self.connections)], number)
        else:
            with closing(self.service.client(self.stage.endpoint)) as once:
                self.service.request(once, number)

    def be_client(self, numbers: range) -> None:
        try:
            for number in numbers:
                self.ask(number)
        except (Failure, OSError) as error:
            sys.exit(f"request {number}: {error}")

    def burst(self, numbers: range) -> None:
        """Clients are processes: threads would keep us from sampling."""
        deadline = time.monotonic() + BURST_SECONDS
        step = self.service.concurrency
        with ExitStack() as stack:
            clients = [get_context("fork").Process(
                target=self.be_client, args=[numbers[first::step]])
                for first in range(step)]
            for client in clients:
                client.start()
                stack.callback(client.kill)
            while any(client.is_alive() for client in clients):
                if time.monotonic() > deadline:
                    raise Failure(f"a burst took over {BURST_SECONDS} s")
                self.rest("load", SAMPLE_SECONDS, SAMPLE_SECONDS)
        if any(client.exitcode for client in clients):
            raise Failure("a request failed")

    def rest(self, phase: str, seconds: float, interval: float) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            time.sleep(min(interval, left))
            self.sample(phase)

    def sample(self, phase: str) -> None:
        if self.process.poll() is not None:
            raise Failure(f"the service ended with {self.process.returncode}")
        cpu = 0.0
        if phase == "end":
            cpu = sum(seconds - self.cpu_before.get(pid, 0) for pid, seconds in
                      self.meter.cpu_seconds(self.process.pid).items())
        self.shared_mib = max(self.shared_mib, self.meter.shared_mib())
        self.samples.append(Sample(
            self.service.name, self.allocator.name,
            round(time.monotonic() - self.began, 3),
            round(self.meter.mib(self.process.pid), 2), phase, round(cpu, 2)))
