"""Play sequences of calls on the reference, and write down what comes back as assertions."""

from __future__ import annotations

import collections.abc as abc
import io
import itertools
import re
import sys
import types
from collections.abc import Callable
from contextlib import suppress
from dataclasses import field
from functools import lru_cache
from typing import Any

from classmill.core.inside.tagging import Message
from classmill.harness.inside.probing import Guard, Loader, is_deliberate
from classmill.harness.inside.seeding import fix_chance, sandbox_seed
from classmill.mining.standalone.inside.values import Unwritable, Writer
from classmill.sandbox.inside.watching import Reporter

# No test may show it, as an answer's module has another name.
_MODULE = "subject_module_name"
_UNFAIR = re.compile(rf"{_MODULE}|0x[0-9a-fA-F]{{6}}")
_IMPORTED = re.compile(r"\b([a-z]\w*)_\.")
_ROUNDED = re.compile(r"\d\.\d{7}|\de-\d\d|float\('nan")
# A real caller's mistake that the class passes on. Any other must come from a `raise`.
_EXPECTED_OF_REAL_CALLS = (KeyError, IndexError, StopIteration, ValueError, ZeroDivisionError)
_IMPLAUSIBLE = "its made-up arguments are not plausible"
_SECONDS = 0.25
_MOST_RETRIES, _MOST_HANGS = 6, 4
_MOST_DEPTH, _FIRST_ITEMS, _MOST_YIELDED, _LONGEST_LITERAL = 2, 3, 40, 500


class PlayScenarios(Message):
    before: str
    code: str
    after: str
    revealed: list[str]
    modules: list[str]
    describes: bool
    scenarios: list[dict[str, Any]]


class ScenarioPlayed(Message):
    kept: list[int] = field(default_factory=list)  # the positions of the steps that worked
    marks: list[int] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    load_error: str | None = None
    harm: str | None = None
    hung: bool = False


def prepare(job: PlayScenarios) -> Callable[[Reporter], None]:
    def work(reporter: Reporter) -> None:
        fix_chance(sandbox_seed())
        player, hangs = _Player(job), 0
        for scenario in job.scenarios:
            played = player.play(scenario) if hangs < _MOST_HANGS else ScenarioPlayed()
            hangs += played.hung
            reporter.event(played)
            reporter.next_step()

    return work


@lru_cache(maxsize=20_000)
def _compiled(code: str, mode: str) -> Any:
    return compile(code, "<step>", mode, dont_inherit=True)


class _StepFailed(Exception):
    pass


class _Player:
    def __init__(self, job: PlayScenarios) -> None:
        self._job, self._describes = job, job.describes
        self._loader = Loader(job.before, job.after, _MODULE)
        self._code = self._loader.compiled(job.code)
        self._guard = Guard(forbids_harm=True)
        self._revealed = set(job.revealed)
        self._writer = Writer(_MODULE)
        self._names: dict[str, Any] = {}
        self._variables: dict[str, Any] = {}
        self._known: dict[str, list[str]] = {}  # the last assertions on each attribute
        self._position = 0

    def play(self, scenario: dict[str, Any]) -> ScenarioPlayed:
        """A step that fails by accident is left out, and all is played again without it."""
        steps, guard = scenario["steps"], self._guard
        kept, faults = list(range(len(steps))), []
        for attempt in itertools.count():
            lines, self._position, self._loader.marks = None, -1, set()
            seconds = _SECONDS * (8 if self._describes else 1)
            with guard.watching(seconds=10):
                try:
                    self._names = dict(self._loader.load(self._code))
                except (Exception, SystemExit) as error:
                    return ScenarioPlayed(load_error=f"{error!r}"[:200])
            if not (guard.harm or guard.hung):
                with guard.watching(seconds, self._describes):
                    try:
                        lines = self._lines([steps[n] for n in kept], scenario["is_real"])
                    except _StepFailed as failure:
                        faults.append(str(failure))
            if guard.harm or guard.hung:
                return ScenarioPlayed(harm=guard.harm, hung=guard.hung)
            if lines is not None:
                break
            is_last = attempt >= (_MOST_RETRIES if scenario["is_real"] else 0)
            kept = kept[: self._position] if is_last else _without(kept, self._position, steps)
        return ScenarioPlayed(kept, sorted(self._loader.marks), lines or [], faults)

    def _lines(self, steps: list[dict[str, Any]], is_real: bool) -> list[str]:
        self._variables, self._known = {}, {}
        lines: list[str] = []
        for position, step in enumerate(steps):
            self._position, self._guard.outside = position, None
            lines += self._step(step, is_real)
            if self._guard.outside:
                raise _StepFailed(f"it depends on {self._guard.outside}")
            if self._describes and step["owner"] in self._variables:
                lines += self._changes(step["owner"], self._variables[step["owner"]])
        for name, value in self._variables.items() if self._describes else ():
            if self._is_own(value) or isinstance(value, (io.StringIO, io.BytesIO)):
                said = set(itertools.takewhile(lambda one: one.startswith("self."), lines[::-1]))
                lines += [line for line in self._of_object(name, value, 0) if line not in said]
        return [line for line in lines if not (line.startswith("self.") and _UNFAIR.search(line))]

    def _run(self, code: str, mode: str = "eval") -> Any:
        for alias in _IMPORTED.findall(code):
            module = alias.replace("__", ".")
            if f"{alias}_" not in self._names and module in self._job.modules:
                __import__(module)
                self._names[f"{alias}_"] = sys.modules[module]
        return eval(_compiled(code, mode), self._names)

    def _step(self, step: dict[str, Any], is_real: bool) -> list[str]:
        code, target = step["code"], step["target"]
        try:
            value = self._run(code, "exec" if step["is_statement"] else "eval")
            if not target and isinstance(value, abc.Iterator) and not self._is_variable(value):
                code = f"list(itertools_.islice({code}, {_MOST_YIELDED}))"
                value = list(itertools.islice(value, _MOST_YIELDED))
        except (Exception, SystemExit) as error:
            name = self._writer.named(type(error))
            is_expected = is_real and type(error) in _EXPECTED_OF_REAL_CALLS
            if name is None or not (is_deliberate(error) or is_expected):
                raise _StepFailed(type(error).__name__) from None
            kinds = {kind.__name__ for kind in type(error).__mro__}
            is_allowed = kinds.intersection(step.get("may_raise", kinds))
            if not is_allowed or kinds.intersection(step.get("may_not_raise", ())):
                raise _StepFailed(_IMPLAUSIBLE) from None
            return [f"with self.assertRaises({name}):\n    {code}"]
        if not step.get("may_return", True):
            raise _StepFailed(_IMPLAUSIBLE)
        if target:
            self._names[target] = self._variables[target] = value
            return [f"{target} = {code}", *self._changes(target, value)]
        if step["is_statement"] or not self._describes or (value is None and not step["returns"]):
            return [code]
        self._names["result"] = value
        if step["is_opaque"]:
            return [f"result = {code}", f"self.assertEqual(result, {code})"]
        return [f"result = {code}", *self._of_value("result", value, 0)]

    def _is_variable(self, value: Any) -> bool:
        return any(value is one for one in self._variables.values())

    def _is_own(self, value: Any) -> bool:
        return type(value).__module__ == _MODULE

    def _seen(self, code: str, depth: int) -> list[str]:
        """Assertions on an expression, or none if even looking fails or reads the outside."""
        outside, self._guard.outside = self._guard.outside, None
        try:
            value = self._run(code)
            return [] if self._guard.outside else self._of_value(code, value, depth)
        except Exception:
            return []
        finally:
            self._guard.outside = outside

    def _of_value(self, code: str, value: Any, depth: int) -> list[str]:
        if value is None:
            return [f"self.assertIsNone({code})"]
        if type(value) is float and value - value == 0:
            delta = abs(value) * 1e-6 + 1e-9
            return [f"self.assertAlmostEqual({code}, {value!r}, delta={delta:.1g})"]
        with suppress(Unwritable):
            text = self._writer.write(value)
            is_exact = isinstance(value, (str, bytes)) or not _ROUNDED.search(text)
            if len(text) <= _LONGEST_LITERAL and is_exact and not _is_private(value, text):
                return [f"self.assertEqual({code}, {text})"]
        for name, one in self._variables.items():
            if value is one:
                # Whether an equal copy would do instead is nowhere stated.
                if self._is_own(value) and depth == 0:
                    return [f"self.assertIs({code}, {name})"]
                return self._of_object(code, value, max(depth, _MOST_DEPTH))
        return self._of_object(code, value, depth + 1) if depth <= _MOST_DEPTH else []

    def _changes(self, code: str, value: Any) -> list[str]:
        """Assertions on the plain attributes that changed. A property might change the object."""
        lines = []
        for name in self._attributes(value) if self._describes and self._is_own(value) else ():
            seen = self._seen(f"{code}.{name}", _MOST_DEPTH + 1)
            if seen != self._known.get(f"{code}.{name}"):
                lines += seen
            self._known[f"{code}.{name}"] = seen
        return lines

    def _attributes(self, value: Any) -> list[str]:
        names = {*getattr(value, "__dict__", ())}
        for kind in type(value).__mro__:
            names |= {n for n, one in vars(kind).items() if type(one) is types.MemberDescriptorType}
        return sorted(self._revealed.intersection(names))

    def _of_object(self, code: str, value: Any, depth: int) -> list[str]:
        kind, looks = type(value), []
        name = self._writer.named(kind) if self._is_own(value) else None
        is_named = name and depth and name[0] != "_"
        lines = [f"self.assertIsInstance({code}, {name})"] if is_named else []
        if name and depth <= _MOST_DEPTH:
            members = {n: one for base in reversed(kind.__mro__) for n, one in vars(base).items()}
            properties = [n for n, one in members.items() if isinstance(one, property)]
            wanted = [*self._attributes(value), *sorted(self._revealed.intersection(properties))]
            looks += [f"{code}.{one}" for one in wanted if not code.endswith(f".{one}")]
            if isinstance(members.get("__str__"), types.FunctionType):
                looks.append(f"str({code})")
            looks += [f"{b.__name__}({code})" for b in (int, float, bytes) if isinstance(value, b)]
            looks += [f"''.join({code})"] if isinstance(value, str) else []
        if isinstance(value, (io.StringIO, io.BytesIO)):
            looks.append(f"{code}.getvalue()")
        elif isinstance(value, abc.Sized):
            looks.append(f"len({code})")
        if depth <= _MOST_DEPTH:
            looks += self._looks_inside(code, value)
        return lines + [line for look in looks for line in self._seen(look, depth)]

    def _looks_inside(self, code: str, value: Any) -> list[str]:
        if type(value) in (str, bytes):
            return [f"{code}[:200]", f"{code}[-200:]"]
        if type(value) in (list, tuple):
            return [f"{code}[{n}]" for n in range(min(len(value), _FIRST_ITEMS))]
        if type(value) is dict:
            keys = [key for key in value if type(key) in (str, int)]
            return [f"{code}[{key!r}]" for key in sorted(keys, key=repr)[:_FIRST_ITEMS]]
        if isinstance(value, abc.Mapping):
            return [f"dict({code})"]
        if isinstance(value, abc.Set):
            return [f"set({code})"]
        if isinstance(value, abc.Iterable) and not isinstance(value, (abc.Iterator, str, bytes)):
            return [f"list(itertools_.islice({code}, {_MOST_YIELDED}))"]
        return []


def _is_private(value: Any, text: str) -> bool:
    """A dictionary of an object's fields would show names that the skeleton does not."""
    return not isinstance(value, (str, bytes)) and re.search(r"[{ ]'_\w+': ", text) is not None


def _without(kept: list[int], position: int, steps: list[dict[str, Any]]) -> list[int]:
    """The kept steps, less that one and the later ones that need what it would have made."""
    lost, left = {steps[kept[position]]["target"]}, kept[:position]
    for number in kept[position + 1 :]:
        if lost.intersection(re.findall(r"\w+", steps[number]["code"])):
            lost.add(steps[number]["target"])
        else:
            left.append(number)
    return left
