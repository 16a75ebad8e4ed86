# SPDX-License-Identifier: MIT
"""
Starts and stops a service. Root runs it as "nobody", who may be unable to read
the checkout, so all that it needs is copied to a temporary directory.
"""
import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path
from string import Template
from typing import Any, Iterator

from catalog import APPS, Allocator, Service
from clients import Endpoint, Failure
from meters import Meter, family

TOP = Path(__file__).resolve().parents[3]
BUILD = TOP / os.environ.get("BUILD", "build")
PREPARE_SECONDS = 600
STOP_SECONDS = 30


def unpacked(service: Service) -> Path:
    return Path(subprocess.check_output(
        [TOP / "tools/vm/fetch", service.download], text=True).strip())


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def stop(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is not None:
        return
    process.terminate()
    try:
        process.wait(STOP_SECONDS)
    except subprocess.TimeoutExpired:
        for pid in family(process.pid):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        process.wait()


class Stage:
    def __init__(self, service: Service, root: Path) -> None:
        self.service, self.root = service, root
        self.endpoint = Endpoint(root / "run", free_port(), secrets.token_hex())
        self.variables = {"PATH": "/usr/bin:/bin", "ROOT": str(root),
                          "PORT": str(self.endpoint.port),
                          "PASSWORD": self.endpoint.password}
        self.user: dict[str, Any] = {}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            self.user = {"user": nobody.pw_uid, "group": nobody.pw_gid,
                         "extra_groups": []}
        if service.download:
            subprocess.run(["cp", "-rH", "--parents", *service.paths, root],
                           cwd=unpacked(service), check=True)
        self.prepare()

    def prepare(self) -> None:
        template = self.root / "template"
        shutil.copytree(APPS, template)
        for name, text in self.service.files.items():
            (template / name).write_text(
                Template(text).substitute(self.variables))
        self.hand_over()
        done = subprocess.run(self.service.prepare, shell=True, cwd=template,
                              env=self.variables, capture_output=True,
                              text=True, timeout=PREPARE_SECONDS, **self.user)
        if done.returncode:
            raise Failure(f"cannot prepare {self.service.name}: {done.stderr}")

    def hand_over(self) -> None:
        if self.user:
            subprocess.run(["chown", "-R", "nobody:", self.root], check=True)

    def environment(self, allocator: Allocator) -> dict[str, str]:
        """glibc is preloaded too, to win over the jemalloc that Redis links."""
        library, here = allocator.library, self.endpoint.directory
        if "/" in library:
            library = shutil.copy(BUILD / library, here)
        owner = shutil.copy(BUILD / "bench/owner.so", here)
        inherited = {name: value for name, value in os.environ.items()
                     if name.startswith("KSPAN_")}
        return inherited | self.variables | allocator.settings | {
            "LD_PRELOAD": f"{owner} {library}", "BENCH_OWNER": library}

    @contextmanager
    def running(self, allocator: Allocator,
                meter: Meter) -> Iterator[subprocess.Popen[bytes]]:
        here = self.endpoint.directory
        shutil.rmtree(here, ignore_errors=True)
        shutil.copytree(self.root / "template", here, symlinks=True)
        environment = self.environment(allocator)
        with open(here / "log", "ab") as log:
            self.hand_over()
            process = subprocess.Popen(
                f"exec {self.service.command}", shell=True, cwd=here,
                env=environment, stdin=subprocess.DEVNULL, stdout=log,
                stderr=log, start_new_session=True, preexec_fn=meter.join,
                **self.user)
        try:
            yield process
        finally:
            stop(process)

    def log(self) -> str:
        return (self.endpoint.directory / "log").read_text(errors="replace")
