import ast
import random

import pytest

from classmill.generation.assembly import Assembly
from classmill.generation.plans import plan_in
from classmill.problems.outline import outline_of
from classmill.problems.problem import Problem
from tests.support.benchmarks import MARKDOWN, fenced

SKELETON = '''\
from datetime import datetime

class Box:
    """Holds things."""

    def __init__(self):
        """Start empty."""
        self.items = []

    def one(self):
        """First."""

    def two(self):
        """Second."""
        pass

    @staticmethod
    def three(x): "Third."
'''


def outline(skeleton=SKELETON, docs="full", name="Box"):
    return outline_of(Problem("T", name, skeleton, ""), docs)


def assembled(skeleton=SKELETON, name="Box", **replies):
    assembly = Assembly(outline(skeleton, name=name))
    for method, reply in replies.items():
        assert assembly.add(method, reply), method
    names = {}
    exec(compile(assembly.code(), "assembled", "exec", dont_inherit=True), names)
    return names[name]


@pytest.mark.parametrize(
    "reply",
    [
        "    @staticmethod\n    def three(x):\n        return x + 1",
        "@staticmethod\n    def three(x):\n        return x + 1",
        "def three(x):\n        return x + 1\n\n    def other(self):\n        pass",
        "def three(x):\n\treturn x + 1\r\n",
        "# a comment at the top\n@staticmethod\ndef three(\n    x,\n):\n  return x + 1",
        "def three(self, x): return x + 1",
        "import math\n    @staticmethod\n    def three(x):\n        return math.floor(x + 1)",
        "from __future__ import annotations\ndef three(x: Missing):\n    return x + 1",
        "class Solution:\n    @staticmethod\n    def three(x):\n        return x + 1",
        "class Box:\n    def one(self) oops\n    @staticmethod\n    def three(x):\n        return x + 1",
        "def three(x):\n    return x + 1\nclass Box:\n    @staticmethod\n    def three(x):\n        pass",
        "STEP = 1\ndef step(x):\n    return x + STEP\ndef three(x):\n    return step(x)\nprint(1 / 0)",
        "class Box:\n    STEP = 1\n    def three(self, x, step=STEP):\n        return x + step",
        "try:\n    from no_such import one\nexcept ImportError:\n    one = 1\ndef three(x):\n  return x + one",
        fenced("import math\n") + fenced("def three(x):\n    return math.floor(x + 1)\n"),
        fenced("def three(x):\n    return 0\n") + fenced("def three(x):\n    return x + 1\n"),
        fenced("def three(x):\n    return x + 1\n") + fenced(SKELETON),
    ],
)
def test_a_right_method_stays_right(reply):
    assert assembled(three=reply)().three(1) == 2


@pytest.mark.parametrize(
    "reply",
    ["", "I cannot help.", "def one(self):\n    return (", "def two(self):\n    def one(): 1"],
)
def test_a_reply_without_the_method_leaves_its_stub(reply):
    assembly = Assembly(outline())
    before = assembly.code()
    assert not assembly.add("one", reply)
    assert assembly.code() == before


def test_strings_do_not_move():
    box = assembled(one='def one(self):\n    return """a\n b\nc"""')
    assert box().one() == "a\n b\nc"


@pytest.mark.parametrize(
    "template",
    [
        "def {name}(self):\n    return self._value()\ndef _value(self):\n    return {value}",
        "VALUE = {value}\ndef value():\n    return VALUE\ndef {name}(self):\n    return value()",
        "class Box:\n    VALUE = {value}\n    def {name}(self):\n        return Box.VALUE",
        "class Box:\n    VALUE = {value}\n    def _get(self):\n        return self.VALUE\n"
        "    def {name}(self):\n        return self._get()",
    ],
)
def test_two_helpers_of_one_name_keep_their_meanings(template):
    box = assembled(
        one=template.format(name="one", value=1), two=template.format(name="two", value=2)
    )
    assert (box().one(), box().two()) == (1, 2)


def test_an_import_does_not_replace_another_of_that_name():
    box = assembled(
        one="import datetime\ndef one(self):\n    return datetime.date(2020, 1, 2).day",
        two="def two(self):\n    return datetime(2020, 1, 3).day",
    )
    assert (box().one(), box().two()) == (2, 3)


def test_a_whole_class_gives_its_method_and_the_fields_that_it_needs():
    whole = (
        "class Box:\n    def __init__(self):\n        self.items = None\n        self._count = 4\n"
        "    def one(self):\n        return 'not asked for'\n"
        "    def two(self):\n        return self._count, self.items"
    )
    box = assembled(one="def one(self): return 1", two=whole)
    assert (box().one(), box().two()) == (1, (4, []))


def test_a_property_is_written_with_its_setter():
    skeleton = (
        "class Box:\n  @property\n  def size(self): pass\n  @size.setter\n  def size(self, n): pass"
    )
    reply = (
        "@property\ndef size(self): return self._n\n@size.setter\ndef size(self, n): self._n = n"
    )
    box = assembled(skeleton, size=reply)()
    box.size = 3
    assert (outline(skeleton).methods, box.size) == (["size"], 3)


def test_the_constructor_of_a_markdown_problem_brings_the_class_line():
    start = "from dataclasses import dataclass\n@dataclass\nclass Tally:\n    start: int = 5"
    tally = assembled(MARKDOWN, "Tally", __init__=start, total="def total(self): return self.start")
    assert tally(7).total() == 7


def test_any_reply_leaves_valid_python():
    chance = random.Random(0)
    lines = [
        *SKELETON.split("\n"),
        *("def one(self):", "    return 1", "\treturn x", "@property", "```", "```python", '"""'),
        *(
            "import os.path",
            "from os import *",
            "x = (",
            ")",
            "if x:",
            "else:",
            "\f",
            "\\",
            "é = 1",
        ),
        *(
            "def _help(self): return x",
            "x = 2",
            "    return self._help()",
            "from os import path as x",
        ),
    ]
    added = 0
    for _ in range(400):
        assembly = Assembly(outline())
        for name in ("one", "two", "three"):
            added += assembly.add(name, "\n".join(chance.choices(lines, k=chance.randrange(25))))
        (box,) = (n for n in ast.parse(assembly.code()).body if getattr(n, "name", "") == "Box")
        assert {"__init__", "one", "two", "three"} <= {getattr(n, "name", "") for n in box.body}
    assert added > 50


@pytest.mark.parametrize(
    ("docs", "kept"),
    [
        ("full", ["Holds things.", "Start empty.", "First.", "Second.", "Third."]),
        ("partial", ["Holds things.", "First.", "Third."]),
        ("none", []),
    ],
)
def test_docstrings_are_removed_and_nothing_else(docs, kept):
    shown = outline(docs=docs)
    texts = [n.value for n in ast.walk(ast.parse(shown.text)) if isinstance(n, ast.Constant)]
    assert sorted(texts) == sorted(kept)
    assert "self.items = []" in shown.text and shown.methods == ["one", "two", "three"]


def test_markdown_without_docs_keeps_the_signatures():
    assert outline(MARKDOWN, "full", "Tally").text == MARKDOWN
    text = outline(MARKDOWN, "none", "Tally").text
    assert "`Tally`" in text and "## `add(value: float) -> float`\n## `total()`" in text
    assert not any(word in text for word in ("Adds", "Keeps", "not_a_method"))


@pytest.mark.parametrize(
    ("reply", "levels", "faults"),
    [
        ('{"a": ["b"], "b": ["c"], "c": []}', [2, 1, 0], []),
        ("It's {'a': ['b'], 'b': ['c'], 'c': []}", [2, 1, 0], []),
        (
            'So {x}: {"plan": {"a()": {"level": 9, "dependencies": ["self.c"]}, "b": [], "c": ["c"]}}',
            [1, 0, 0],
            [],
        ),
        ('{"a": ["b"], "b": ["a", "c"], "c": []}', [1, 1, 0], ["plan_cycle"]),
        ('{"a": ["b", "z"], "b": []}', [1, 0, 0], ["plan_unknown_method", "plan_missing_method"]),
        ('{"save": ["check"]} or {"a": [', None, ["plan_unreadable"]),
    ],
)
def test_a_plan_is_checked_and_mended(reply, levels, faults):
    plan, found = plan_in(reply, ["a", "b", "c"])
    assert (plan and list(plan.levels.values()), found) == (levels, faults)


def test_the_two_orders_are_opposite():
    plan, _ = plan_in('{"a": [], "b": ["a"]}', ["a", "b"])
    assert plan.text(is_top_down=True) == "1. b, which depends on a\n2. a"
    assert plan.text(is_top_down=False) == "1. a\n2. b, which depends on a"
