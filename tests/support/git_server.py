"""A real git server: `git http-backend` behind HTTP on loopback."""

import base64
import gzip
import os
import subprocess
import threading

from tests.support.http import LoopbackServer
from tests.support.repositories import Repository


class GitServer(LoopbackServer):
    def __init__(self, root):
        super().__init__()
        self.root = root
        self.credentials = None  # "user:password", where they are required
        self.faults = []  # statuses to answer with, before serving again
        self.is_open = threading.Event()  # requests wait while it is clear
        self.is_open.set()

    def repository(self, name):
        repository = Repository(self.root / name)
        repository.url = f"{self.url}/{name}"
        return repository

    @property
    def fetches(self):
        """The requests that asked for objects, not just for refs."""
        return [one for one in self.requests if b"want " in _plain_body(one)]

    def answer(self, request):
        self.is_open.wait(300)
        if self.faults:
            return self.faults.pop(), {}, b""
        if self.credentials:
            expected = "Basic " + base64.b64encode(self.credentials.encode()).decode()
            if request.headers.get("Authorization") != expected:
                return 401, {"WWW-Authenticate": 'Basic realm="git"'}, b""
        environment = {
            "GIT_PROJECT_ROOT": str(self.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
            "PATH_INFO": request.path.replace(".git/", "/").lower(),
            "QUERY_STRING": request.query,
            "REQUEST_METHOD": request.method,
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
        }
        output = subprocess.run(
            ["git", "http-backend"],
            input=_plain_body(request),
            env=os.environ | environment,
            capture_output=True,
        ).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        return int(headers.pop("Status", "200")[:3]), headers, body


def _plain_body(request):
    is_packed = request.headers.get("Content-Encoding") == "gzip"
    return gzip.decompress(request.body) if is_packed else request.body
