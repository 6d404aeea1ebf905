"""The two ways to add packages to a standalone environment: in a sandbox, or else on the host."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import certifi
from packaging.requirements import Requirement

from classmill.core.cancellation import Cancellation
from classmill.core.errors import SetupError
from classmill.core.settings import Settings
from classmill.environments.environment import open_environment
from classmill.environments.installer import Installer, InstallError, Workplace, open_installer
from classmill.environments.relay import LATEST
from classmill.sandbox.interpreter import Mount
from classmill.sandbox.pool import Sandboxes, SandboxPool
from classmill.sources.indexes import local_path, users_indexes

_STEP_SECONDS = 1800
_ROOM_MIB = 16_384  # for downloads. It is memory, and is taken only as it is used
_CERTIFICATES = "/installer/certificates"


class Tools(NamedTuple):
    """Functions that add to an environment. Each gives why it failed, if it did."""

    install: Callable[[Sequence[str]], str | None]
    download: Callable[[Sequence[str]], str | None]  # runs its Python, with a network


def run_on_host(*command: str | Path) -> str | None:
    """None if it succeeds, else the end of what it said."""
    try:
        done = subprocess.run(
            command, input=b"", capture_output=True, timeout=_STEP_SECONDS, check=False
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    said = " ".join((done.stderr or done.stdout).decode(errors="replace").split())
    return (said[-300:] or f"status {done.returncode}") if done.returncode else None


def tools_for(folder: Path, settings: Settings, warn: Callable[[str], None]) -> Tools:
    if settings.sandbox != "none":
        if sys.platform != "linux":
            raise SetupError(
                "Packages are installed into a folder in a sandbox only on Linux. Use --image, "
                "or add --sandbox none to run their build scripts with your own rights."
            )
        return _Sandboxed(folder, settings).tools
    warn("Warning: there is no sandbox, so the packages' build scripts run with your own rights.")
    python = folder / "bin/python"
    pip: list[str | Path] = [python, "-m", "pip"]
    if not (folder / "bin/pip").exists():
        pip = [sys.executable, "-m", "pip", "--python", python]
    pip += ["install", "--quiet", "--disable-pip-version-check"]
    return Tools(lambda wanted: run_on_host(*pip, *wanted), lambda own: run_on_host(python, *own))


class _Sandboxed:
    def __init__(self, folder: Path, settings: Settings) -> None:
        base = os.path.realpath(folder / "bin/python")
        self._settings = replace(
            settings,
            python=base,
            image="",
            install_seconds=_STEP_SECONDS,
            max_environment_mib=_ROOM_MIB,
        )
        bare, self._indexes = open_environment(self._settings), users_indexes(settings)
        mounts = [Mount(str(folder), str(folder), is_writable=True)]
        mounts += [Mount(path, path) for path in self._indexes.local]
        self._workplace = Workplace(base, int(bare.python_version.split(".")[1]), mounts)
        self._sandbox, self.tools = bare.sandbox, Tools(self._install, self._download)

    def _install(self, requirements: Sequence[str]) -> str | None:
        arguments = ["--compile-bytecode", "--index-strategy", "unsafe-best-match"]  # as pip does
        arguments += [word for path, flag in self._indexes.local.items() for word in (flag, path)]
        with tempfile.TemporaryDirectory(prefix="classmill-") as copies:
            wanted = [_with_copy(Requirement(one), Path(copies)) for one in requirements]
            has_network = any(one.url and not local_path(one.url) for one in wanted)
            mount = Mount(copies, copies, is_writable=True)
            with self._installer([mount], has_network) as (installer, own):
                arguments += ["--", *map(str, wanted)]
                try:
                    return installer.install(arguments, [LATEST], variables=own)
                except InstallError as error:
                    return str(error)

    def _download(self, arguments: Sequence[str]) -> str | None:
        with self._installer([], has_network=True) as (installer, own):
            return installer.run([installer.python, *arguments], variables=own)

    @contextmanager
    def _installer(
        self, mounts: list[Mount], has_network: bool
    ) -> Iterator[tuple[Installer, dict[str, str]]]:
        """An installer, and the variables with which it reaches the network, if it may."""
        variables = {}
        if has_network:
            trusted = self._indexes.certificates or os.environ.get("SSL_CERT_FILE")
            mounts = [*mounts, Mount(trusted or certifi.where(), _CERTIFICATES)]
            if proxy := self._indexes.proxy:
                variables = {"http_proxy": proxy, "https_proxy": proxy}
            proxies = (name for name in os.environ if name.lower().endswith("_proxy"))
            variables |= {name.lower(): os.environ[name] for name in proxies}
            variables["no_proxy"] = f"127.0.0.1,{variables.get('no_proxy', '')}"  # the relay
            variables["SSL_CERT_FILE"] = _CERTIFICATES
        mounts = [*self._workplace.mounts, *mounts]
        own = self._workplace._replace(mounts=mounts, has_network=has_network)
        with closing(SandboxPool(1)) as pool:
            tools = self._settings, self._sandbox, Sandboxes(pool)
            with open_installer(*tools, own, Cancellation()) as installer:
                yield installer, variables


def _with_copy(requirement: Requirement, folder: Path) -> Requirement:
    """A build writes beside its source, so a local one is copied."""
    if (path := local_path(requirement.url or "")) and (source := Path(path)).exists():
        (copy := folder / requirement.name / source.name).parent.mkdir()
        (shutil.copytree if source.is_dir() else shutil.copy)(source, copy)
        requirement.url = copy.as_uri()
    return requirement
