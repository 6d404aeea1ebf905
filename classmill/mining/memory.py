"""The memory check: a problem is not new if an earlier version of its code passes its tests."""

import re
import threading
from collections.abc import Mapping
from contextlib import ExitStack
from datetime import datetime
from functools import cache
from typing import NamedTuple

from msgspec import structs

from classmill.answers.sheet import Programs, programs_in
from classmill.core.cancellation import Cancellation
from classmill.core.errors import SetupError, SourceError
from classmill.core.markdown import fenced
from classmill.core.settings import Settings
from classmill.core.sizes import COMPONENT
from classmill.environments.environment import Environments
from classmill.extract.pieces import MOST_OLD, Pieces, keys_of
from classmill.extract.text import SourceText
from classmill.making.decisions import Accepted, Decision, Rejected
from classmill.mining.candidate import text_if_readable
from classmill.problems.code import indented, tree_of
from classmill.problems.inside.places import definitions_named
from classmill.problems.measures import class_row
from classmill.problems.problem import InProject, Problem
from classmill.proving.proof import Prover
from classmill.sandbox.pool import Sandboxes, SandboxPool
from classmill.scoring.trials import Trial, has_passed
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
                return Rejected(REMEMBERED, f"its version of {where}")
            if where:
                return structs.replace(decision, new_after=last_new)
            last_new = moment
        return decision

    def _passing(
        self, _environments: object, timeout: float, problem: Problem, at: datetime
    ) -> str:
        """Where a version stood that gives it away, and how, if one does."""
        revision, files = self._as_of(at)
        prover = Prover(problem, self._environments, Sandboxes(self._pool), timeout)
        trial = cache(Trial(prover.harness, prover.protocol).complete)
        defines = re.compile(rb"\bclass +%s\b" % problem.class_name.encode())
        paths = [path for path, data in files.items() if defines.search(data)]
        paths.sort(key=lambda path: path != problem.provenance.file_path)
        for path in paths[:_MOST_NAMESAKES]:
            if problem.method and _is_an_edit_of(files[path], problem):
                return f"{revision:.12} in {path} is much the same"
            for answer in _answers_in(files, path, problem):
                if has_passed(trial().grade(answer, checks_the_rest=False, stops_early=True)):
                    return f"{revision:.12} in {path} passes"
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


def _old_methods(data: bytes, problem: Problem) -> list[str]:
    tree = tree_of(text := text_if_readable(data))
    nodes = definitions_named(tree, problem.holes[0].name) if tree else []
    return list(map(SourceText(text).statement, nodes))


def _is_an_edit_of(data: bytes, problem: Problem) -> bool:
    """By its rare words too. In a date they would not tell it from the class's other methods."""

    def in_a_class(code: str) -> str:
        return f"class Owner:\n{indented(code, '    ')}"

    old = {key for code in _old_methods(data, problem) for key in keys_of(in_a_class(code))}
    old -= keys_of(in_a_class("pass"))
    shares = Pieces(in_a_class(problem.holes[0].code)).shares_by(dict.fromkeys(old, 0))
    return sum(share for _, share in shares) > MOST_OLD


def _answers_in(files: Mapping[str, bytes], path: str, problem: Problem) -> list[Programs]:
    """The class of that file, alone and with its context. For a component, all its old files."""
    if isinstance(problem.home, InProject) and problem.size == COMPONENT:
        own = (one for one in dict.fromkeys([path, *problem.home.paths]) if one in files)
        reply = "\n".join(f"{one}\n{fenced(text_if_readable(files[one]))}" for one in own)
        return [programs_in(reply, problem)]
    if problem.method and not _old_methods(files[path], problem):
        return []
    if not (row := class_row(text_if_readable(files[path]), problem.class_name)):
        return []
    code = row["human_written_code"]
    return [Programs((f"{one}\n",)) for one in dict.fromkeys([code, module_of(row, code)])]
