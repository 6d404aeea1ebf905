"""Make a virtual environment with uv, in a sandbox, as build scripts are anybody's code."""

import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from packaging.utils import canonicalize_name
from uv import find_uv_bin

from classmill.core.cancellation import Cancellation
from classmill.core.errors import SetupError
from classmill.core.settings import Settings
from classmill.environments.inside.installer import Install, Installed
from classmill.environments.relay import DATED, LATEST, Relay
from classmill.sandbox.base import NOBODY, Limits, Sandbox
from classmill.sandbox.interpreter import Interpreter, Mount, find_interpreter
from classmill.sandbox.pool import Sandboxes
from classmill.sandbox.session import Launch

_UV, _RELAY = "/installer/uv", "/relay"
_VARIABLES = {
    "UV_NO_CONFIG": "1",  # a project's own settings could name another index
    "UV_PYTHON_DOWNLOADS": "never",
    "UV_LINK_MODE": "copy",
    "UV_CONCURRENT_DOWNLOADS": "8",
    "UV_HTTP_TIMEOUT": "300",
    "NO_COLOR": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
}
_LIMITS = Limits(memory_mib=32_768, processes=256)  # uv reserves far more than it uses


class InstallError(SetupError):
    def __init__(self, message: str, may_pass: bool = False, is_an_outage: bool = False) -> None:
        super().__init__(message)
        self.may_pass, self.is_an_outage = may_pass or is_an_outage, is_an_outage


class Installer:
    def __init__(
        self, sandboxes: Sandboxes, launch: Launch, relay: Relay, at: "Workplace", seconds: float
    ) -> None:
        self._sandboxes, self._launch, self.relay = sandboxes, launch, relay
        self._seconds = self._seconds_left = seconds
        self._log = at.log
        place = at.mounts[0].target
        self.python = f"{place}/bin/python"
        self.site_packages = f"{place}/lib/python3.{at.minor}/site-packages"
        self.installed: list[dict[str, Any]] = []

    def run(
        self,
        command: Sequence[str],
        view: str = DATED,
        files: dict[str, str] | None = None,
        variables: dict[str, str] | None = None,
    ) -> str | None:
        """Why it failed, if it did. A limit or a fault of the index ends the installation."""
        job = Install(
            list(command),
            files or {},
            _VARIABLES | (variables or {}),
            socket=f"{_RELAY}/index",
            index=f"{self.relay.token}/{view}/",
            site_packages=self.site_packages,
        )
        ended = self._sandboxes.run(self._launch, job, [self._seconds_left])
        self._seconds_left -= ended.seconds[0]
        if ended.ending == "timeout":
            cause = f"installing took over {self._seconds:g} s (install_seconds)"
            raise InstallError(cause, may_pass=True)
        if not (done := ended.all_of(Installed)):
            raise InstallError(f"installing passed a limit of the sandbox ({ended.ending})")
        self.installed, said = done[-1].packages, done[-1].said
        self._log(f"$ uv {shlex.join(command[1:])}  # {view}\n{said}")
        if not done[-1].status:
            return None
        if self.relay.fault:
            raise InstallError(str(self.relay.fault), is_an_outage=True)
        if "No space left" in said:
            size = self._launch.limits.disk_mib
            raise InstallError(f"its packages take over {size:,} MiB (max_environment_mib)")
        return _cause_in(said)

    def install(
        self, arguments: Sequence[str], views: Sequence[str] = (DATED, LATEST), **options: Any
    ) -> str | None:
        """Why it failed with the first view of the index, if it did with all."""
        causes = []
        for view in views:
            command = [_UV, "pip", "install", "--python", self.python, *arguments]
            if (cause := self.run(command, view, **options)) is None:
                return None
            causes.append(cause)
        return causes[0]

    def lock(self) -> list[str]:
        own = (one for one in self.installed if one["is_from_index"])
        return sorted(f"{canonicalize_name(one['name'])}=={one['version']}" for one in own)


def _cause_in(said: str) -> str:
    """uv's first lines, and the exception of a build script."""
    text = said[max(said.find("error:"), 0) :].partition("hint:")[0]
    raised = re.findall(r"(?m)^\s*(\w*(?:Error|Exception)\b.*|error[: ].*)", text)[1:]
    start = " ".join(text.partition("[std")[0].split())[:400]
    return " ".join([start, *raised[-1:]])[:600]


class Workplace(NamedTuple):
    """What an installation sees."""

    python: str  # the path of the one to make the environment from
    minor: int
    mounts: list[Mount]  # the first is the environment's folder
    date: datetime | None = None  # of the index
    has_network: bool = False
    log: Callable[[str], None] = lambda _: None


@contextmanager
def open_installer(
    settings: Settings,
    sandbox: Sandbox,
    sandboxes: Sandboxes,
    workplace: Workplace,
    cancellation: Cancellation,
) -> Iterator[Installer]:
    base, (folder, place, _) = find_interpreter(workplace.python), workplace.mounts[0]
    relay = Relay(settings, workplace.date, workplace.minor, cancellation)
    writable = [Path(one.source) for one in workplace.mounts if one.is_writable]
    for own in writable if os.geteuid() == 0 else ():  # root's sandbox runs as another user
        for path in (own, *own.rglob("*")):
            os.lchown(path, NOBODY, NOBODY)
    with relay.serving() as socket_folder:
        mounts = [*base.mounts, Mount(find_uv_bin(), _UV), Mount(socket_folder, _RELAY)]
        python = Interpreter(base.executable, [*mounts, *workplace.mounts], workplace.has_network)
        limits = _LIMITS._replace(disk_mib=settings.max_environment_mib)
        launch = Launch(sandbox.with_python(python), limits, "environments.inside.installer")
        installer = Installer(sandboxes, launch, relay, workplace, settings.install_seconds)
        create = _UV, "venv", "--allow-existing", "--no-project", "--python", base.executable
        if not Path(folder, "pyvenv.cfg").exists() and (cause := installer.run([*create, place])):
            raise InstallError(f"uv cannot make an environment: {cause}")
        yield installer
