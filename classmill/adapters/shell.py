"""A sandbox that holds one workspace and no network, and runs commands in it."""

import io
import os
import stat
import tarfile
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from classmill.adapters.inside.shell import Command, Fill, Ran, ReadChanges
from classmill.adapters.workspace import Workspace
from classmill.answers.inside.answer import Answer, checksum, content_of, entries_in
from classmill.answers.sheet import SKELETON, Written, texts_of
from classmill.core.errors import SetupError, UsageError
from classmill.core.inside.tagging import Message
from classmill.environments.environment import Environment
from classmill.environments.project import ProjectEnvironment
from classmill.harness.inside.outcomes import described, group_run
from classmill.problems.problem import InProject
from classmill.sandbox.inside.messages import Ended
from classmill.sandbox.session import Session
from classmill.sources.snapshot import TreeFile

COMMAND_SECONDS = 300
_STANDALONE_PLACE = "/tmp/workspace"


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
    """Its files and links, without history and caches."""
    return {
        name: TreeFile(name, path.lstat().st_mode, content_of(path))
        for name, path in entries_in(folder)
    }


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
        if (environment := workspace.environment) and isinstance(
            home := workspace.problem.home, InProject
        ):
            launch, self.place = environment.launch_without_tree(home.copies), environment.place
            files = _built(environment, home.copies) | files
        self._given = {path: checksum(one.data) for path, one in files.items()}
        self._session = Session(
            launch._replace(program="adapters.inside.shell", options=(self.place,))
        )
        self._thread = ThreadPoolExecutor(1)  # a sandbox dies with the thread that has started it
        try:
            if not self._do(Fill(archive_of(files.values())), COMMAND_SECONDS).events:
                raise SetupError(
                    "The workspace does not fit into a sandbox. Raise answer_disk_mib."
                )
        except BaseException:
            self.close()
            raise

    def _do(self, job: Message, seconds: float) -> Ended:
        ended = self._thread.submit(self._session.run, job, [seconds]).result()
        if not ended.events and ended.ending in ("done", "crash"):
            raise SetupError("The sandbox has ended, and the workspace with it.")
        return ended

    def run(
        self,
        command: Sequence[str],
        given: bytes = b"",
        folder: str = "",
        variables: Mapping[str, str] | None = None,
        seconds: float | None = None,
    ) -> Ran:
        job = Command(list(command), given, folder, dict(variables or {}))
        ended = self._do(job, seconds or COMMAND_SECONDS)
        why = described(group_run(ended.ending)["error"]).encode()
        return [*ended.all_of(Ran), Ran(None if ended.ending == "timeout" else 137, b"", why)][0]

    def changes(self) -> Written:
        """What the agent has written. A workspace too large to read holds no answer."""
        for found in self._do(ReadChanges(self._given), COMMAND_SECONDS).all_of(Answer):
            return Written(tuple(texts_of(found.files).items()), tuple(found.links))
        return SKELETON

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
