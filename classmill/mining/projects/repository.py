"""Mine one repository: its tree, its environment, a survey of its tests, and then its classes."""

import ast
import posixpath
import shutil
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from glob import escape
from itertools import zip_longest
from typing import ClassVar

from msgspec import Struct

from classmill.core.cancellation import Cancellation
from classmill.core.errors import SetupError, SourceError
from classmill.core.settings import Settings
from classmill.environments.declarations import BUILD_FILES
from classmill.environments.environment import Environments
from classmill.environments.installer import InstallError
from classmill.environments.needs import test_files_in
from classmill.environments.project import ProjectEnvironment
from classmill.environments.records import has_tree, save_environment
from classmill.harness.suite import Suite
from classmill.making.decisions import RULES_VERSION, Accepted, Decision, Rejected, decide
from classmill.mining.documentation import Documentation
from classmill.mining.memory import Memory, Newness
from classmill.mining.projects.attempt import ProjectRules, mine_in_project, require_coverage
from classmill.mining.projects.copies import copies_in, twins_in
from classmill.mining.projects.related import Related
from classmill.mining.projects.survey import Reaching, survey
from classmill.mining.specifying import unless_underspecified
from classmill.problems.code import statements_of
from classmill.problems.cutting import cut_of, parsed_file
from classmill.problems.problem import InProject
from classmill.proving.rejection import RejectedError
from classmill.rewriting.marks import MarkedCode
from classmill.sandbox.pool import Sandboxes, SandboxPool
from classmill.selection.sampling import undated
from classmill.sources.origins import open_as_stored
from classmill.sources.trees import ProjectTree, pack_tree
from classmill.store.journal import benchmark_journal
from classmill.store.results import Row
from classmill.store.schema import TIERS
from classmill.store.store import Store

_LONGEST_FILE = 400_000


@dataclass(frozen=True)
class RepositoryWork:
    """All that mining one repository needs, so that it can be sent to another machine."""

    benchmark: str
    settings: Settings
    repository: Row
    rows: list[Row]  # its candidates, in the order of the draw
    most: int  # problems
    newness: Newness
    keeps_underspecified: bool


def mine_project(
    work: RepositoryWork, cancellation: Cancellation, tell: Callable[[str], None]
) -> dict[str, Decision]:
    """A decision on each of its classes, by id."""
    miner = _RepositoryMiner(work, cancellation, tell)
    with closing(miner.pool), cancellation.stopping(miner.pool.close):
        return miner.decisions()


class _Ready(Struct, tag=True):
    """An environment with its survey. Each mapping is by class id."""

    environment_id: str
    tests: dict[str, Reaching]
    copies: dict[str, list[str]]
    misplaced: dict[str, str | None]
    twins: dict[str, str]

    is_final: ClassVar = True


class _RepositoryMiner:
    def __init__(
        self, work: RepositoryWork, cancellation: Cancellation, tell: Callable[[str], None]
    ) -> None:
        self._tell, self.pool = tell, SandboxPool(1, warm_for_each=3)
        settings, self._name = work.settings, work.repository["repository_name"]
        self._work, self._store = work, Store.open(settings)
        environments = Environments(self._store, settings)
        self._rules = ProjectRules(
            settings.gates, settings.answer_timeout, environments, settings.min_cases
        )
        self._projects, self._cancellation = environments.projects, cancellation
        self._projects.cancellation = cancellation
        self._journal = benchmark_journal(self._store, work.benchmark, self._name)
        self._deadline = time.monotonic() + settings.repository_seconds

    def decisions(self) -> dict[str, Decision]:
        work, settings = self._work, self._work.settings
        sizes = settings.max_tree_mib, settings.max_environment_mib
        limits = *sizes, settings.suite_seconds, settings.problem_test_seconds
        rows = list(map(undated, work.rows))
        inputs = RULES_VERSION, self._rules.environments, limits, work.repository["revision"], rows
        ready = self._journal.recall(
            self._set_up, inputs, is_final=lambda one: one.is_final, kind=_Ready | Rejected
        )
        if isinstance(ready, _Ready) and not has_tree(self._store, ready.environment_id):
            ready = self._set_up(inputs)
        if isinstance(ready, Rejected):
            return {row["class_id"]: ready for row in work.rows}
        environment = self._projects.get(ready.environment_id)
        tools = self._rules.environments, self.pool, self._journal, self._cancellation
        with closing(Memory(work.repository, settings, *tools)) as memory:
            found = self._try_classes(environment, ready, memory)
        if not any(isinstance(decision, Accepted) for decision in found.values()):
            shutil.rmtree(environment.folder, ignore_errors=True)
        return found

    def _set_up(self, _inputs: object) -> _Ready | Rejected:
        """The environment and its survey, or else why all its classes are rejected."""
        repository, sandboxes, step = self._work.repository, Sandboxes(self.pool), "revision"
        row = {name: repository[name] for name in ("repository_name", "revision")}
        row |= {"environment_id": None, "status": "failed"}
        kept = None
        try:
            with open_as_stored(repository, self._work.settings, self._cancellation) as origin:
                files = origin.files(origin.head())
                tree = ProjectTree(pack_tree(files, self._work.settings.max_tree_mib))
            step, root = "no_suite", _root_of(tree, self._work.rows)
            if not test_files_in(tree, root):
                raise InstallError("it ships no tests")
            step = "environment"
            self._tell("installing")
            blueprint = self._projects.resolve(tree, root, repository["committed_at"], sandboxes)
            kept = blueprint, tree
            row |= {"environment_id": blueprint.environment_id, "lock": "\n".join(blueprint.lock)}
            save_environment(self._store, row | {"reason": "its survey was cut short"}, kept)
            environment = self._projects.get(blueprint.environment_id)
            row["python_version"] = environment.python_version
            if fault := Suite(environment, sandboxes).prepare():
                raise InstallError(fault, may_pass=True)
            misplaced = {one["class_id"]: _misplaced(environment, one) for one in self._work.rows}
            rows = [one for one in self._work.rows if not misplaced[one["class_id"]]]
            self._tell("running its tests")
            found = survey(environment, rows, sandboxes, self._work.settings.problem_test_seconds)
            row |= {"tests_passed": found.passed, "tests_run": found.run}
            if not found.passed:
                shutil.rmtree(environment.folder, ignore_errors=True)
                why = found.fault or "pytest finds none, or skips them all"
                raise InstallError(f"no test passes: {why}", may_pass=sandboxes.met_a_limit)
        except (SourceError, SetupError) as error:
            save_environment(self._store, row | {"reason": str(error)}, None)
            is_lasting = isinstance(error, InstallError) and not error.may_pass
            return Rejected(step, str(error), is_final=is_lasting)
        save_environment(self._store, row | {"status": "ready", "reason": found.fault}, kept)
        copies = copies_in(environment.folder, rows)
        twins = twins_in(tree, [one for one in rows if found.tests[one["class_id"]].few], copies)
        return _Ready(blueprint.environment_id, found.tests, copies, misplaced, twins)

    def _try_classes(
        self, environment: ProjectEnvironment, ready: _Ready, memory: Memory
    ) -> dict[str, Decision]:
        """Tries a class from each tier in turn. Those that no test covers cost nothing."""
        tiers = ([row for row in self._work.rows if row["doc_tier"] == tier] for tier in TIERS)
        related, found, made = Related(environment.tree, self._name), dict[str, Decision](), 0
        docs = Documentation(environment.tree)
        for row in filter(None, (row for turn in zip_longest(*tiers) for row in turn)):
            class_id, path, line = row["class_id"], row["file_path"], row["start_line"]
            try:
                tests = self._tests_for(row, ready, made)
            except RejectedError as error:
                found[class_id] = Rejected.of(error)
                continue
            self._tell(f"trying {row['name']}")
            home = InProject(
                ready.environment_id,
                row["dependency_level"],
                cut_of(environment.tree, [(path, row["name"], line)]),
                related.of(path, line),
                ready.copies[class_id],
                tests,
                tests_left_out=ready.tests[class_id].left_out,
            )
            inputs = self._rules, undated(row), home, ready.tests[class_id].more, docs.about(row)
            decision = decide(self._journal, self.pool, None, mine_in_project, *inputs)
            if not self._work.keeps_underspecified:
                decision = unless_underspecified(decision)
            found[class_id] = memory.checked(decision, row, self._work.newness)
            made += isinstance(found[class_id], Accepted)
        return found

    def _tests_for(self, row: Row, ready: _Ready, made: int) -> list[str]:
        """The tests to choose from. Rejects a class that is not worth an attempt."""
        if made >= self._work.most:
            raise RejectedError("per_repository", f"it has {made} problems already")
        if fault := ready.misplaced.get(row["class_id"]):
            raise RejectedError("load", fault)
        if not (surveyed := ready.tests[row["class_id"]].few):
            raise RejectedError("no_tests", "no test that passes reaches it")
        marked = MarkedCode(row["human_written_code"])
        reached = marked.outside_methods.union(*(marks for _, marks in surveyed))
        require_coverage(marked, reached, self._rules.gates)
        if twin := ready.twins.get(row["class_id"]):
            raise RejectedError("twin", twin)
        if time.monotonic() > self._deadline:
            raise RejectedError("time_limit", "its repository took over repository_seconds")
        return [test for test, _ in surveyed]


def _root_of(tree: ProjectTree, rows: Sequence[Row]) -> str:
    """The folder with a build file that holds the most candidates. It ends in a slash."""
    builds = (path for path in tree if posixpath.basename(path) in BUILD_FILES)
    roots = {path.removesuffix(posixpath.basename(path)) for path in builds}
    # A `setup.py` in a package is one of its modules.
    roots = {root for root in roots if not root or f"{root}__init__.py" not in tree}
    nearest = (
        max((r for r in roots if row["file_path"].startswith(r)), key=len, default="")
        for row in rows
    )
    return Counter(nearest).most_common(1)[0][0]


def _misplaced(environment: ProjectEnvironment, row: Row) -> str | None:
    """Why an answer could not take the class's place, if it could not."""
    path = environment.folder / "tree" / row["file_path"]
    if any(path.parent.glob(f"{escape(path.stem)}.*so")):
        return "a compiled twin of its file is imported in its place"
    if (data := environment.tree.get(row["file_path"])) is None or len(data) > _LONGEST_FILE:
        return f"its file is missing, or has over {_LONGEST_FILE:,} bytes"
    with suppress(ValueError):
        node = parsed_file(data).node_at(row["name"], row["start_line"])
        if list(map(ast.dump, statements_of(row["human_written_code"]))) == [ast.dump(node)]:
            return None
    return "the tree does not have it where the corpus does"
