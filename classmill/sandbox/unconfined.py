"""No sandbox: the same server as a plain process, with the user's own rights."""

import shutil
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NoReturn

import psutil

from classmill.core.errors import UsageError
from classmill.sandbox.base import Channel, Limits, ProcessChannel
from classmill.sandbox.interpreter import Interpreter


class Unconfined:
    name = "none"
    is_isolated = needs_process_limit = False

    def __init__(self, interpreter: Interpreter) -> None:
        self._interpreter = interpreter

    def with_python(self, _: Interpreter) -> NoReturn:
        raise UsageError("--sandbox none: a project's code runs only in bubblewrap or Docker.")

    def start(self, arguments: Sequence[str], variables: Mapping[str, str], _: Limits) -> Channel:
        channel = _TidyChannel([self._interpreter.executable, *arguments], variables)
        channel.folder = tempfile.mkdtemp(prefix="classmill-")
        return channel


class _TidyChannel(ProcessChannel):
    def kill(self) -> None:
        if self._process.poll() is None:
            with suppress(psutil.Error):
                for child in psutil.Process(self._process.pid).children(recursive=True):
                    child.kill()
        super().kill()

    def close(self) -> str:
        errors = super().close()
        shutil.rmtree(self.folder, ignore_errors=True)
        return errors
