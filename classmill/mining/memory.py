"""The memory check: a problem is not new if an earlier version of its class passes its tests."""

import re
import threading
from contextlib import ExitStack
from datetime import datetime
from typing import NamedTuple

from msgspec import structs

from classmill.answers.sheet import Programs
from classmill.core.cancellation import Cancellation
from classmill.core.errors import SetupError, SourceError
from classmill.core.settings import Settings
from classmill.environments.environment import Environments
from classmill.making.decisions import Accepted, Decision, Rejected
from classmill.mining.candidate import text_if_readable
from classmill.problems.measures import class_row
from classmill.problems.problem import Problem
from classmill.proving.proof import Prover
from classmill.sandbox.pool import Sandboxes, SandboxPool
from classmill.scoring.trials import has_passed
from classmill.selection.sampling import module_of
from classmill.sources.origins import open_as_stored
from classmill.sources.snapshot import Origin, Revision
from classmill.store.journal import Journal
from classmill.store.results import Row

REMEMBERED = "old_version_passes"
_MOST_NAMESAKES = 3


class Newness(NamedTuple):
    cutoff: datetime | None
    include_edited: bool


class Memory:
    """Tries the old versions in one repository, opened only if needed. Safe from any thread."""

    def __init__(
        self,
        repository: Row,
        settings: Settings,
        environments: Environments,
        pool: SandboxPool,
        journal: Journal,
        cancellation: Cancellation,
    ) -> None:
        self._opening = open_as_stored(repository, settings, cancellation)
        self._name, self._timeout = repository["repository_name"], settings.answer_timeout
        self._environments, self._pool, self._journal = environments, pool, journal
        self._stack, self._lock = ExitStack(), threading.Lock()
        self._origin: Origin | SourceError | None = None
        self._files: dict[str | None, dict[str, bytes]] = {}  # by revision

    def checked(self, decision: Decision, row: Row, wanted: Newness) -> Decision:
        """A problem may come back with an earlier `new_after`, or be rejected."""
        if not isinstance(decision, Accepted):
            return decision
        cutoff = None if wanted.include_edited else wanted.cutoff
        last_new, inputs = None, (self._environments, self._timeout, decision.problem)
        for moment in sorted(set(filter(None, (cutoff, row["new_after"])))):
            try:
                where = self._journal.recall(self._passing, *inputs, moment)
            except SourceError as error:
                warning = f"{self._name}: its old versions were not tried: {error}"
                return structs.replace(decision, warning=warning)
            except SetupError as error:
                return Rejected("environment", str(error), is_final=False)
            if where and moment == cutoff:
                return Rejected(REMEMBERED, f"its version of {where} passes")
            if where:
                return structs.replace(decision, new_after=last_new)
            last_new = moment
        return decision

    def _passing(
        self, _environments: object, timeout: float, problem: Problem, at: datetime
    ) -> str:
        """Where a version stood that passes, alone or with its context, if one does."""
        revision, files = self._as_of(at)
        prover = Prover(problem, self._environments, Sandboxes(self._pool), timeout)
        defines = re.compile(rb"\bclass +%s\b" % problem.class_name.encode())
        paths = [path for path, data in files.items() if defines.search(data)]
        paths.sort(key=lambda path: path != problem.provenance.file_path)
        for path in paths[:_MOST_NAMESAKES]:
            for code in _answers_in(files[path], problem.class_name):
                if has_passed(prover.trial().grade(Programs((code,)), checks_the_rest=False)):
                    return f"{revision:.12} in {path}"
        return ""

    def _as_of(self, moment: datetime) -> tuple[str, dict[str, bytes]]:
        with self._lock:
            try:
                self._origin = self._origin or self._stack.enter_context(self._opening)
            except SourceError as error:
                self._origin = error
            if isinstance(self._origin, SourceError):
                raise self._origin
            if not isinstance(found := self._origin.as_of(moment), Revision):
                return "", {}
            if found.id not in self._files:
                self._files[found.id] = self._origin.read(found).files
            return str(found.id), self._files[found.id]

    def close(self) -> None:
        self._stack.close()


def _answers_in(data: bytes, name: str) -> list[str]:
    if not (row := class_row(text_if_readable(data), name)):
        return []
    code = row["human_written_code"]
    return list(dict.fromkeys([f"{code}\n", f"{module_of(row, code)}\n"]))
