"""A sandbox that holds one workspace and no network, and runs commands in it."""

import base64
import io
import os
import stat
import tarfile
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from classmill.adapters.workspace import Workspace
from classmill.core.errors import SetupError, UsageError
from classmill.environments.environment import Environment
from classmill.environments.project import ProjectEnvironment
from classmill.harness.outcomes import described, group_run
from classmill.sandbox.session import Session
from classmill.sources.snapshot import TreeFile

COMMAND_SECONDS = 300
_STANDALONE_PLACE = "/tmp/workspace"


class Ran(NamedTuple):
    status: int | None  # None if it ran out of time
    out: bytes
    err: bytes


def archive_of(files: Iterable[TreeFile]) -> bytes:
    """The same files always give the same bytes. Links come last."""
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for path, mode, data in sorted(files, key=lambda one: (stat.S_ISLNK(one.mode), one.path)):
            member = tarfile.TarInfo(path)
            member.mode, member.mtime = stat.S_IMODE(mode), 10**9
            if stat.S_ISLNK(mode):
                member.type, member.linkname = tarfile.SYMTYPE, os.fsdecode(data)
            else:
                member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def files_in(folder: Path) -> dict[str, TreeFile]:
    """But for history and bytecode."""
    found = {}
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in (".git", "__pycache__")]
        for path in (Path(parent, name) for name in (*names, *folders)):
            mode, own = path.lstat().st_mode, path.relative_to(folder).as_posix()
            if stat.S_ISLNK(mode) or stat.S_ISREG(mode):
                data = os.fsencode(path.readlink()) if stat.S_ISLNK(mode) else path.read_bytes()
                found[own] = TreeFile(own, mode, data)
    return found


def _built(environment: ProjectEnvironment, copies: Sequence[str]) -> dict[str, TreeFile]:
    """What installing the project has added to its tree, such as a compiled module."""
    files, stored = files_in(environment.folder / "tree"), environment.tree.files()
    new = (path for path in files if path not in stored and f"tree/{path}" not in copies)
    return {path: files[path] for path in new if not path.endswith(".pyc")}


class Shell:
    """A command's processes end with it. Its files stay."""

    def __init__(self, workspace: Workspace, shared: Environment) -> None:
        if not shared.sandbox.is_isolated:
            raise UsageError("An agent's commands run only in bubblewrap or Docker.")
        launch, files, self.place = shared.launch(""), workspace.files, _STANDALONE_PLACE
        if (environment := workspace.environment) and (site := workspace.problem.project):
            launch, self.place = environment.launch_without_tree(site.copies), environment.place
            files = _built(environment, site.copies) | files
        self._session = Session(
            launch._replace(program="adapters.inside.shell", options=(self.place,))
        )
        self._thread = ThreadPoolExecutor(1)  # a sandbox dies with the thread that has started it
        try:
            packed = base64.b64encode(archive_of(files.values())).decode()
            if self._do({"archive": packed}, COMMAND_SECONDS) != {}:
                raise SetupError(
                    "The workspace does not fit into a sandbox. Raise answer_disk_mib."
                )
        except BaseException:
            self.close()
            raise

    def _do(self, job: dict[str, Any], seconds: float) -> dict[str, Any]:
        ended = self._thread.submit(self._session.run, job | {"seconds": [seconds]}).result()
        if ended.events:
            return ended.events[0]
        if ended.ending in ("done", "crash"):
            raise SetupError("The sandbox has ended, and the workspace with it.")
        why = described(group_run(ended.ending)["error"]).encode()
        return {
            "status": None if ended.ending == "timeout" else 137,
            "out": "",
            "err": base64.b64encode(why),
        }

    def run(
        self,
        command: Sequence[str],
        given: bytes = b"",
        folder: str = "",
        variables: Mapping[str, str] | None = None,
        seconds: float | None = None,
    ) -> Ran:
        job = {"command": list(command), "folder": folder, "variables": dict(variables or {})}
        found = self._do(
            job | {"input": base64.b64encode(given).decode()}, seconds or COMMAND_SECONDS
        )
        return Ran(found["status"], base64.b64decode(found["out"]), base64.b64decode(found["err"]))

    def read(self, path: str) -> bytes | None:
        ran = self.run(["cat", "--", path], seconds=20)
        return ran.out if ran.status == 0 else None

    def write(self, path: str, data: bytes) -> str | None:
        """Why it could not."""
        ran = self.run(["sh", "-c", 'mkdir -p -- "$(dirname -- "$0")" && cat > "$0"', path], data)
        return None if ran.status == 0 else ran.err.decode(errors="replace")

    def close(self) -> None:
        self._session.cancel()
        self._thread.submit(self._session.close).result()
        self._thread.shutdown()
