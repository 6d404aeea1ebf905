"""Files through which one user's classmill processes share a Prefect server.

The server lives while any of them does, so it neither stops under a second build nor outlives
one that was killed. Only that user can read them, as they hold the server's secret.
"""

import json
import os
import platform
import sys
import time
from base64 import b64encode
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
from filelock import FileLock

_TO_NOTICE_SECONDS, SHUTDOWN_SECONDS = 5, 20
SIGN_IN = "/sign-in"


def sign_in_link(ui_url: str, secret: str) -> str:
    """A browser sends no fragment, so the secret reaches only the page."""
    return f"{ui_url}{SIGN_IN}#{b64encode(secret.encode()).decode()}"


def process_identity(pid: int) -> dict[str, Any]:
    return {"pid": pid, "started": psutil.Process(pid).create_time()}


def living(path: Path) -> dict[str, Any] | None:
    """The file's record, if its process runs. An id alone may have been given to another."""
    try:
        record: dict[str, Any] = json.loads(path.read_bytes())
        process = psutil.Process(record["pid"])
        is_same = abs(process.create_time() - record["started"]) < 2
        is_ours = process.username() == psutil.Process().username()
        return record if is_same and is_ours and process.status() != psutil.STATUS_ZOMBIE else None
    except (OSError, ValueError, KeyError, psutil.Error):
        return None


class ServerState:
    """Hold `lock` around every other call."""

    def __init__(self, prefect_home: Path) -> None:
        self.folder = prefect_home / "classmill" / platform.node()  # a home may be on a network
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        self.lock = FileLock(self.folder / "lock")
        self.log = self.folder / "server.log"
        self.sign_in = self.folder / "sign-in.html"
        self._record = self.folder / "server.json"

    def server(self) -> dict[str, Any] | None:
        return living(self._record)

    def is_suspended(self) -> bool:
        record = self.server()
        return (
            record is not None and psutil.Process(record["pid"]).status() == psutil.STATUS_STOPPED
        )

    def announce(self, pid: int, port: int, secret: str) -> None:
        record = {**process_identity(pid), "port": port, "secret": secret}
        # A browser is given this file. A link would show the secret among its arguments.
        link = sign_in_link(f"http://127.0.0.1:{port}", secret)
        page = f'<meta http-equiv="refresh" content="0; url={link}">'
        self.withdraw()
        for path, text in (self.sign_in, page), (self._record, json.dumps(record)):
            path.touch(0o600)
            path.write_text(text)

    def withdraw(self) -> None:
        for path in self._record, self.sign_in:
            path.unlink(missing_ok=True)

    def join(self) -> Path:
        ticket = self.folder / f"user-{os.urandom(8).hex()}.json"
        ticket.write_text(json.dumps(process_identity(os.getpid())))
        return ticket

    def has_users(self) -> bool:
        for ticket in self.folder.glob("user-*.json"):
            if living(ticket):
                return True
            ticket.unlink(missing_ok=True)
        return False

    def stop_if_forsaken(self) -> None:
        """After a user was killed. The server ends by itself, unless it is stuck or starting.

        This takes no lock, as a server that is stuck may hold it.
        """
        deadline = time.monotonic() + _TO_NOTICE_SECONDS
        while (running := self.server()) and time.monotonic() < deadline:
            time.sleep(0.1)
        if running and not any(map(living, self.folder.glob("user-*.json"))):
            stop(psutil.Process(running["pid"]))


def stop(process: psutil.Process) -> None:
    with suppress(psutil.NoSuchProcess):
        (process.kill if process.status() == psutil.STATUS_STOPPED else process.terminate)()
        deadline = time.monotonic() + SHUTDOWN_SECONDS
        while process.status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                process.kill()
            time.sleep(0.02)


if __name__ == "__main__":
    ServerState(Path(sys.argv[1])).stop_if_forsaken()
