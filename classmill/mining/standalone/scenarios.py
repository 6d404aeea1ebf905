"""A scenario is a sequence of calls, with no expected results. Playing it finds those."""

import ast
import re
import sys
from collections import Counter
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

from classmill.environments.environment import Environment
from classmill.mining.candidate import Candidate, is_public
from classmill.mining.standalone.inside.observing import PlayScenarios, ScenarioPlayed
from classmill.mining.standalone.plausibility import Plausibility
from classmill.mining.standalone.steps import Step
from classmill.problems.code import Function, nodes_in, split_at_class
from classmill.proving.rejection import RejectedError
from classmill.sandbox.pool import Sandboxes

_ALIAS = re.compile(r"(?<![\w.])([a-z]\w*)_\.")
_STEP_SECONDS = 30


class Scenario(NamedTuple):
    steps: tuple[Step, ...]
    source: str


class Played(NamedTuple):
    scenario: Scenario  # less the steps that failed by accident
    marks: frozenset[int]
    lines: list[str]


def modules_in(code: str) -> list[str]:
    """The standard modules that the code names by an alias, as `os_` for `os`."""
    names = {alias.replace("__", ".") for alias in _ALIAS.findall(code)}
    return sorted(name for name in names if name.partition(".")[0] in sys.stdlib_module_names)


def _returns(method: Function) -> bool:
    return any(node.value for node in nodes_in(method, ast.Return))


class Stage:
    """Plays one candidate's scenarios."""

    def __init__(self, sandboxes: Sandboxes, environment: Environment, candidate: Candidate):
        self._sandboxes, self._environment, self._candidate = sandboxes, environment, candidate
        self._before, _, self._after = split_at_class(candidate.solution, candidate.name)
        self._silent = {name for name, one in candidate.methods.items() if not _returns(one)}
        self._takes_any_name = bool({"__getattr__", "__setattr__"} & candidate.methods.keys())
        self._plausibility, self.hangs = Plausibility(candidate), 0
        self.faults = Counter[str]()

    def is_fair(self, step: Step) -> bool:
        if not step.owner:  # the skeleton shows every class and function of the module
            return True
        if not (step.name.isidentifier() and is_public(step.name)):
            return False
        if step.kind == "call" or self._takes_any_name:
            return step.name not in self._candidate.hidden
        return step.name in self._candidate.revealed

    def _for_sandbox(self, scenario: Scenario) -> dict[str, Any]:
        steps = [
            {
                "target": step.target,
                "owner": step.owner,
                "code": step.code(),
                "is_statement": step.is_statement,
                "returns": step.name not in self._silent,
                "is_opaque": step.name == "__hash__",
            }
            for step in scenario.steps
        ]
        if is_real := scenario.source == "repository":
            self._plausibility.learn(scenario.steps)
        else:
            terms = self._plausibility.terms_for(scenario.steps)
            steps = [step | own for step, own in zip(steps, terms, strict=True)]
        return {"steps": steps, "is_real": is_real}

    def play(
        self, scenarios: Iterable[Scenario], seed: int = 0, describes: bool = False
    ) -> list[Played]:
        """What each scenario does on the reference, in order."""
        fair = [one._replace(steps=tuple(filter(self.is_fair, one.steps))) for one in scenarios]
        items = list(map(self._for_sandbox, fair))
        text = " ".join(step["code"] for item in items for step in item["steps"])
        job_for = partial(
            PlayScenarios,
            self._before,
            self._candidate.marked.marked_code,
            self._after,
            [name for name in self._candidate.revealed if not name.startswith("_")],
            [*modules_in(text), "itertools"],
            describes,
        )
        launch = self._environment.launch("mining.standalone.inside.observing", seed=seed)
        events = self._sandboxes.run_each(launch, job_for, items, ScenarioPlayed, _STEP_SECONDS)
        played = []
        for scenario, found in zip(fair, events, strict=True):
            self._note(event := found or ScenarioPlayed(hung=True))
            kept = scenario._replace(steps=tuple(scenario.steps[n] for n in event.kept))
            played.append(Played(kept, frozenset(event.marks), event.lines))
        return played

    def _note(self, event: ScenarioPlayed) -> None:
        if event.harm:
            raise RejectedError("unsafe", f"it {event.harm}")
        if event.load_error:
            raise RejectedError("load", event.load_error)
        self.hangs += event.hung
        self.faults.update(event.faults)
