"""A scenario is a sequence of calls, with no expected results. Playing it finds those."""

import ast
import re
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from classmill.environments.environment import Environment
from classmill.mining.candidate import Candidate, is_public
from classmill.problems.code import Function, nodes_in, split_at_class
from classmill.proving.rejection import RejectedError
from classmill.sandbox.pool import Sandboxes

VARIABLE = re.compile(r"\bv\d+\b")
_ALIAS = re.compile(r"(?<![\w.])([a-z]\w*)_\.")
_STEP_SECONDS = 30
_OPERATORS = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "truediv": "/",
    "floordiv": "//",
    "mod": "%",
    "pow": "**",
    "and": "&",
    "or": "|",
    "xor": "^",
    "lshift": "<<",
    "rshift": ">>",
    "matmul": "@",
    "eq": "==",
    "ne": "!=",
    "lt": "<",
    "le": "<=",
    "gt": ">",
    "ge": ">=",
}
_FUNCTIONS = "len iter next str repr bool hash int float abs reversed bytes round format divmod"
_FORMS = {
    **{f"__{name}__": f"{{0}} {sign} {{1}}" for name, sign in _OPERATORS.items()},
    **{f"__r{name}__": f"{{1}} {sign} {{0}}" for name, sign in list(_OPERATORS.items())[:13]},
    "__neg__": "-{0}",
    "__pos__": "+{0}",
    "__invert__": "~{0}",
    "__contains__": "{1} in {0}",
    "__getitem__": "{0}[{1}]",
    "__setitem__": "{0}[{1}] = {2}",
    "__delitem__": "del {0}[{1}]",
    "__copy__": "copy_.copy({0})",
    "__deepcopy__": "copy_.deepcopy({0})",
}


class Step(NamedTuple):
    target: str  # the variable that it makes, if any
    owner: str  # a variable or a class; nothing for a constructor
    name: str
    arguments: tuple[str, ...] = ()  # expressions
    keywords: tuple[tuple[str, str], ...] = ()
    kind: str = "call"  # or get, or set

    @classmethod
    def of(cls, values: Sequence[Any]) -> "Step":
        target, owner, name, arguments, keywords, kind = values
        return cls(target, owner, name, tuple(arguments), tuple(map(tuple, keywords)), kind)

    @property
    def is_statement(self) -> bool:
        return self.kind == "set" or self.name in ("__setitem__", "__delitem__")

    def code(self) -> str:
        owner, arguments = self.owner, self.arguments
        if self.kind != "call":
            return f"{owner}.{self.name}" + "".join(f" = {one}" for one in arguments)
        form = _FORMS.get(self.name)
        fits = form and ("{1}" not in form or len(arguments) == form.count("{") - 1)
        if form and fits and not self.keywords and VARIABLE.fullmatch(owner):
            return form.format(owner, *arguments)
        given = [*arguments, *(f"{name}={value}" for name, value in self.keywords)]
        if owner and self.name[2:-2] in _FUNCTIONS.split() and self.name.startswith("__"):
            return f"{self.name[2:-2]}({', '.join([owner, *given])})"
        called = owner if self.name == "__call__" else f"{owner}.{self.name}".lstrip(".")
        return f"{called}({', '.join(given)})"


class Scenario(NamedTuple):
    steps: tuple[Step, ...]
    source: str


class Played(NamedTuple):
    scenario: Scenario  # less the steps that failed by accident
    marks: frozenset[int]
    lines: list[str]


def modules_in(code: str) -> list[str]:
    """Those that it names as `module_`."""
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
        self.hangs = 0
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
        return {"steps": steps, "is_real": scenario.source == "repository"}

    def play(
        self, scenarios: Iterable[Scenario], seed: int = 0, describes: bool = False
    ) -> list[Played]:
        """One for each, in order."""
        fair = [one._replace(steps=tuple(filter(self.is_fair, one.steps))) for one in scenarios]
        items = list(map(self._for_sandbox, fair))
        text = " ".join(step["code"] for item in items for step in item["steps"])
        job = {
            "describes": describes,
            "revealed": [name for name in self._candidate.revealed if not name.startswith("_")],
            "modules": [*modules_in(text), "itertools"],
            "before": self._before,
            "code": self._candidate.marked.marked_code,
            "after": self._after,
        }
        played, launch = [], self._environment.launch("mining.inside.observing", seed=seed)
        events = self._sandboxes.run_each(launch, job, items, _STEP_SECONDS)
        for scenario, found in zip(fair, events, strict=True):
            event = found or {"kept": [], "marks": [], "hung": True}
            self._note(event)
            kept = scenario._replace(steps=tuple(scenario.steps[n] for n in event["kept"]))
            played.append(Played(kept, frozenset(event["marks"]), event.get("lines") or []))
        return played

    def _note(self, event: dict[str, Any]) -> None:
        if event.get("harm"):
            raise RejectedError("unsafe", f"it {event['harm']}")
        if event.get("load_error"):
            raise RejectedError("load", event["load_error"])
        self.hangs += bool(event.get("hung"))
        self.faults.update(event.get("faults", ()))
