"""Run uv, with the relay's socket as a port on loopback, and report what is then installed."""

from __future__ import annotations

import os
import socket
import subprocess
import threading
from contextlib import suppress
from typing import Any, Callable

from classmill.core.inside.tagging import Message
from classmill.sandbox.inside.watching import Reporter


class Install(Message):
    command: list[str]
    files: dict[str, str]
    variables: dict[str, str]
    socket: str
    index: str
    site_packages: str


class Installed(Message):
    status: int
    said: str
    packages: list[dict[str, Any]]


def _pump(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        for data in iter(lambda: source.recv(2**18), b""):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)


def _forward(listener: socket.socket, path: str) -> None:
    while True:
        near, far = listener.accept()[0], socket.socket(socket.AF_UNIX)
        far.connect(path)
        for pair in (near, far), (far, near):
            threading.Thread(target=_pump, args=pair, daemon=True).start()


def _installed(folder: str) -> list[dict[str, Any]]:
    from importlib.metadata import distributions

    return [
        {
            "name": one.metadata["Name"],
            "version": one.version,
            "requires": one.requires or [],
            "is_from_index": one.read_text("direct_url.json") is None,
        }
        for one in distributions(path=[folder])
    ]


def prepare(job: Install) -> Callable[[Reporter], None]:
    def work(reporter: Reporter) -> None:
        listener = socket.create_server(("127.0.0.1", 0))
        threading.Thread(target=_forward, args=(listener, job.socket), daemon=True).start()
        for path, text in job.files.items():
            with open(path, "w", encoding="utf-8") as file:
                file.write(text)
        index = f"http://127.0.0.1:{listener.getsockname()[1]}/{job.index}"
        done = subprocess.run(
            job.command,
            env={**os.environ, **job.variables, "UV_DEFAULT_INDEX": index},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            check=False,
        )
        said = done.stdout.decode(errors="replace").replace(index, "the index")[-200_000:]
        reporter.event(Installed(done.returncode, said, _installed(job.site_packages)))

    return work
