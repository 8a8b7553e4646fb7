"""Keeps the web server, the worker and beat running until a signal stops them all."""

import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass, field

SECONDS_TO_STOP = 8
CELERY = ("celery", "--quiet", "--app=budgetui.base.celery")


@dataclass
class Service:
    name: str
    arguments: tuple[str, ...]
    descriptors: tuple[int, ...] = ()
    process: subprocess.Popen[bytes] = field(init=False)

    def start(self) -> None:
        self.process = subprocess.Popen(
            # -P keeps the current folder's modules from shadowing ours.
            [sys.executable, "-P", "-m", "budgetui.server.serving.tethered", *self.arguments],
            stdin=subprocess.PIPE,
            pass_fds=self.descriptors,
            # With more arenas, glibc keeps what one thread has freed from the others.
            env={"MALLOC_ARENA_MAX": "2", **os.environ, "CELERY_SKIP_CHECKS": "1"},
        )

    def wait_or_kill(self) -> None:
        try:
            self.process.wait(SECONDS_TO_STOP)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()


def web_server(listener: socket.socket, processes: int) -> Service:
    options = (
        f"--bind=fd://{listener.fileno()}",
        f"--workers={processes}",
        # Eight more than `pages.turns` lets heavy requests hold.
        "--threads=32",
        "--preload",
        "--graceful-timeout=3",
        "--timeout=120",
        # Longer than clients and proxies keep an idle connection, or a request can meet it as it closes.
        "--keep-alive=75",
        "--log-level=warning",
        "--no-control-socket",
    )
    return Service("web server", ("gunicorn", *options, "budgetui.server.wsgi"), (listener.fileno(),))


def background_services() -> list[Service]:
    alone = ("--without-gossip", "--without-mingle", "--without-heartbeat")
    return [Service("worker", (*CELERY, "worker", *alone)), Service("scheduler", (*CELERY, "beat"))]


def supervise(services: list[Service], say: Callable[[str], None]) -> None:
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: stop.set())
    for service in services:
        service.start()
    while not stop.wait(0.5):
        for service in services:
            if (status := service.process.poll()) is not None:
                say(f"The {service.name} stopped with status {status}. Starting it again.")
                service.start()
    for service in services:
        service.process.terminate()
    for service in services:
        service.wait_or_kill()
