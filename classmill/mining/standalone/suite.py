"""Tests from all sources, and the one `unittest` file that holds them."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from classmill.mining.standalone.scenarios import Played, modules_in
from classmill.mining.standalone.steps import VARIABLE
from classmill.problems.code import tree_of

_INDENT = "    "
_LITERAL_OR_VARIABLE = re.compile(
    rf"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*"|{VARIABLE.pattern}"""
)
_SINGLE_CHECK = re.compile(
    r"^result = (.*)\n(self\.assert\w+\()result([,)].*)$(?!\n.*\(result\b|\n.*result[.\[])", re.M
)


class CaseGroup(NamedTuple):
    """A test class, less its tests."""

    name: str
    bases: str = "unittest.TestCase"
    support: tuple[str, ...] = ()  # such as `setUp`, indented
    preamble: tuple[str, ...] = ()  # the module-level statements that it needs


class Case(NamedTuple):
    group: CaseGroup
    method: str
    text: str  # indented
    source: str

    @property
    def name(self) -> str:
        return f"{self.group.name}.{self.method}"


def case_of(played: Played, lines: Sequence[str], class_name: str, number: int) -> Case | None:
    """The test with those lines, its variables named. None if it asserts nothing."""
    if not any(line.startswith(("self.assert", "with self.assert")) for line in lines):
        return None
    steps = played.scenario.steps
    names: dict[str, str] = {}
    for step in (step for step in steps if step.target):
        made = step.name if not step.owner else step.owner if step.owner == class_name else "value"
        word = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", made.rpartition(".")[2].strip("_")).lower()
        names.setdefault(step.target, f"{word}_{len(names) + 1}")
    body = _LITERAL_OR_VARIABLE.sub(lambda found: names.get(found[0], found[0]), "\n".join(lines))
    body = _SINGLE_CHECK.sub(lambda m: m[0] if "result" in m[3] else m[2] + m[1] + m[3], body)
    own = {step.target for step in steps if class_name in (step.name, step.owner)} | {class_name}
    called = [step.name for step in steps if step.owner and step.owner in own]
    last = called[-1].strip("_") if called else "constructor"
    group = CaseGroup(f"{class_name}Test{last.title().replace('_', '')}")
    method = f"test_{last}_{number}"
    text = f"def {method}(self):\n{textwrap.indent(body, _INDENT)}"
    if tree_of(text) is None:
        return None
    return Case(group, method, textwrap.indent(text, _INDENT), played.scenario.source)


def class_text(group: CaseGroup, cases: Iterable[Case]) -> str:
    members = [*group.support, *(case.text for case in cases if case.group == group)]
    return f"class {group.name}({group.bases}):\n" + "\n\n".join(members) + "\n"


def groups_of(cases: Iterable[Case]) -> list[CaseGroup]:
    return sorted({case.group for case in cases})


def test_file(cases: Sequence[Case]) -> str:
    groups = groups_of(cases)
    classes = [class_text(group, cases) for group in groups]
    aliased = modules_in("".join(case.text for case in cases if case.source != "model"))
    imports = ["import unittest", *(f"import {n} as {n.replace('.', '__')}_" for n in aliased)]
    preamble = dict.fromkeys([*imports, *(one for group in groups for one in group.preamble)])
    return "\n\n\n".join(["\n".join(preamble), *(text.rstrip() for text in classes)]) + "\n"
