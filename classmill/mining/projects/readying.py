"""Make the environment for one folder's tests and survey them, with more packages if many fail."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from glob import escape
from pathlib import Path

from classmill.core.errors import SetupError
from classmill.core.recipes import EnvironmentRecipe
from classmill.environments.installer import InstallError
from classmill.environments.layout import TreeLayout
from classmill.environments.needs import Breadth
from classmill.environments.project import ProjectEnvironment, ProjectEnvironments
from classmill.environments.records import Blueprint, environment_row, save_environment
from classmill.environments.setting_up import Attempt, uv_workspace_of
from classmill.harness.suite import Suite
from classmill.making.decisions import Rejected
from classmill.mining.projects.copies import copies_in
from classmill.mining.projects.marking import MarkedFiles
from classmill.mining.projects.parts import Part
from classmill.mining.projects.survey import Survey, run_survey
from classmill.sandbox.pool import Sandboxes
from classmill.sources.trees import ProjectTree
from classmill.store.results import Row

_SHARE_LACKING = {Breadth.LIKELY: 0.02, Breadth.WHOLE: 0.1}  # of tests, to try that breadth


@dataclass
class _Tried:
    environment: ProjectEnvironment
    attempt: Attempt
    survey: Survey
    compiled: list[str]


@dataclass
class Readying:
    repository: Row
    recipe: EnvironmentRecipe
    projects: ProjectEnvironments
    sandboxes: Sandboxes
    tell: Callable[[str], None]
    log: Callable[[str], None]
    # The last that was made in each uv workspace.
    _shared: dict[str | None, tuple[Blueprint, Attempt]] = field(default_factory=dict)

    def anew(self, tree: ProjectTree, root: str, paths: Sequence[str]) -> Part | Rejected:
        """`paths` are of the files that those tests are for."""
        row = self.row_for(root)
        try:
            best = self._widened(tree, self._tried(*self._first(tree, root), tree, paths), paths)
        except SetupError as error:
            self.log(f"{error}\n")
            save_environment(self.projects.store, row | {"reason": str(error)}, None)
            is_lasting = isinstance(error, InstallError) and not error.may_pass
            return Rejected(
                "environment", f"in {root}, {error}" if root else str(error), is_final=is_lasting
            )
        blueprint, attempt = best.environment.blueprint, best.attempt
        self._shared[uv_workspace_of(TreeLayout(tree), root)] = blueprint, attempt
        versions = "locked" if blueprint.lock_file else "undated" if attempt.undated else "dated"
        row |= {"environment_id": blueprint.environment_id, "lock": "\n".join(blueprint.lock)}
        row |= {"python_version": best.environment.python_version, "versions": versions}
        return self._concluded(best, tree, row)

    def further(self, part: Part, paths: Sequence[str]) -> Part | Rejected:
        """The same environment, with more time."""
        environment = self.projects.get(part.environment_id)
        attempt = Attempt(environment.blueprint.root, self.recipe, lacks=part.lacks)
        tree = ProjectTree(environment.tree.packed)
        try:
            tried = self._tried(environment.blueprint, attempt, tree, paths, part.survey)
        except SetupError as error:
            return Rejected("environment", str(error), is_final=False)
        row = environment_row(self.projects.store, part.environment_id)
        return self._concluded(tried, tree, row)

    def row_for(self, root: str | None) -> Row:
        row = {name: self.repository[name] for name in ("repository_name", "revision")}
        return row | {"folder": root, "environment_id": None, "status": "failed"}

    def _first(self, tree: ProjectTree, root: str) -> tuple[Blueprint, Attempt]:
        layout = TreeLayout(tree)
        if (workspace := uv_workspace_of(layout, root)) is None or workspace not in self._shared:
            return self._resolved(tree, Attempt(root, self.recipe))
        made, attempt = self._shared[workspace]
        variables = layout.declared(root).runners.variables | self.recipe.env
        self.projects.copy(made, own := replace(made, root=root, variables=variables))
        return own, replace(attempt, root=root)

    def _resolved(self, tree: ProjectTree, attempt: Attempt) -> tuple[Blueprint, Attempt]:
        self.tell(f"installing {attempt.root}".strip())
        self.log(f"== Installing for {attempt.root or './'}: {attempt.breadth.name.lower()}\n")
        date = self.repository["committed_at"]
        return self.projects.resolve(tree, attempt, date, self.sandboxes, self.log), attempt

    def _tried(
        self,
        blueprint: Blueprint,
        attempt: Attempt,
        tree: ProjectTree,
        paths: Sequence[str],
        earlier: Survey | None = None,
    ) -> _Tried:
        environment = self.projects.adopt(blueprint, tree)
        if fault := Suite(environment, self.sandboxes).prepare():
            raise InstallError(fault, may_pass=True)
        compiled = [path for path in paths if _is_compiled(environment.folder / "tree" / path)]
        own = [path for path in paths if path in environment.tree and path not in compiled]
        self.tell(f"running its tests{attempt.root and f' in {attempt.root}'}")
        survey = run_survey(environment, MarkedFiles(tree, own), self.sandboxes, earlier)
        counts = f"{len(survey.passed):,} of {survey.tests_run:,} tests pass"
        self.log("\n".join([*attempt.lacks, *survey.log_lines(), f"== {counts}\n"]))
        return _Tried(environment, attempt, survey, compiled)

    def _widened(self, tree: ProjectTree, best: _Tried, paths: Sequence[str]) -> _Tried:
        missing = set(best.attempt.missing)
        for breadth, share in _SHARE_LACKING.items():
            count, names = best.survey.lacking()
            missing |= names
            if breadth <= best.attempt.breadth or count <= share * best.survey.tests_run:
                continue
            try:
                attempt = Attempt(best.attempt.root, self.recipe, breadth, set(missing))
                blueprint, _ = self._resolved(tree, attempt)
                if blueprint == best.environment.blueprint:
                    continue
                other = self._tried(blueprint, attempt, tree, paths)
            except InstallError as error:
                if error.is_an_outage:
                    raise
                self.log(f"{error}\n")
                break
            # The time for a survey is limited, so more tests that run may mean fewer that pass.
            is_better = other.survey.lacking()[0] < count or len(other.survey.passed) > len(
                best.survey.passed
            )
            best, worse = (other, best) if is_better else (best, other)
            shutil.rmtree(worse.environment.folder, ignore_errors=True)
        return best

    def _concluded(self, tried: _Tried, tree: ProjectTree, row: Row) -> Part:
        environment, survey = tried.environment, tried.survey
        reached = [site for site in survey.sites if survey.marks_of([site])]
        copies = copies_in(environment.folder, tree, reached) if reached else {}
        name = environment.blueprint.environment_id
        part = Part(name, survey, tried.attempt.lacks, tried.compiled, copies)
        status = "ready" if part.is_ready else "failing" if survey.passed else "failed"
        reason = part.fault() if survey.passed else f"no test passes: {part.fault() or 'none runs'}"
        counts = {"tests_passed": len(survey.passed), "tests_run": survey.tests_run}
        row = row | counts | {"status": status, "reason": reason}
        save_environment(self.projects.store, row, (environment.blueprint, tree))
        if not survey.passed:
            shutil.rmtree(environment.folder, ignore_errors=True)
        return part


def _is_compiled(path: Path) -> bool:
    return any(path.parent.glob(f"{escape(path.stem)}.*so"))
