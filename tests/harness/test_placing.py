import ast
import random
import runpy
import textwrap
from pathlib import Path

import pytest

from classmill.answers.placing import placed
from classmill.harness.switches import with_switches
from classmill.problems.code import split_at_class
from classmill.problems.cutting import cut_of, place_of
from classmill.proving.mutants import mutants_of
from classmill.rewriting.blinding import without_source
from classmill.rewriting.marks import MarkedCode
from tests.support.classes import random_class

OLD = "class A:\n    def f(self):\n        return 'old'\n"
NEW = 'class A:\n    def f(self):\n        return """n\n  é €"""\n'


def with_answer(data, line, answer, name="A"):
    tree = {"m.py": data}
    (hole,) = cut_of(tree, [("m.py", name, line)]).holes
    return placed(data, [place_of(tree, hole)], answer)


def loaded(data):
    Path("m.py").write_bytes(data)
    return runpy.run_path("m.py")


@pytest.mark.parametrize("seed", range(40))
def test_the_right_class_is_replaced_and_every_other_byte_stays(seed):
    chance = random.Random(seed)
    indent, end = chance.choice(["    ", "\t", "  "]), chance.choice(["\n", "\r\n"])
    first, encoding = chance.choice(
        [("#", "utf-8"), ("#", "utf-8-sig"), ("# coding: latin-1", "latin-1")]
    )
    opening, closing = chance.choice(
        [
            ("", ""),
            ("if True:\n", "else:\n{0}class A: pass\n"),
            ("try:\n", "finally:\n{0}pass\n"),
            ("try:\n{0}1 / 0\nexcept ZeroDivisionError:\n", ""),
        ]
    )
    decorators = chance.choice(["", "@same\n", "@same\n# Why.\n@same\n"])
    own = textwrap.indent((decorators + OLD).replace("    ", indent), indent if opening else "")
    above = f"{first}\n# é \f\nsame = lambda kind: kind\n{OLD}first = A\n{opening.format(indent)}"
    below = closing.format(indent) + "last = 'é'  \n"

    def saved(text):
        return text.replace("\n", end).encode(encoding)

    line = (above + decorators).count("\n") + 1
    data = with_answer(saved(above + own + below), line, NEW)
    assert data.startswith(saved(above)) and data.endswith(
        saved(below).removeprefix(b"\xef\xbb\xbf")
    )
    names = loaded(data)
    assert (names["first"]().f(), names["A"]().f(), names["last"]) == ("old", "n\n  é €", "é")


FILE = f"""\
'Doc.'
import datetime
from typing import TYPE_CHECKING
if TYPE_CHECKING:
    from decimal import Decimal
LIMIT = 1
seen = []
class Base:
    size = 1
def helper():
    return "the file's"
{OLD}seen.append(A)
def later():
    return datetime.date.min, sqrt
def sqrt():
    pass
"""


def test_an_answers_imports_and_helpers_work_and_replace_nothing():
    answer = """\
from __future__ import annotations
from datetime import datetime
from decimal import Decimal
from imagined import Base
from math import *
LIMIT, Base.size = 2, 2
def helper():
    return "the answer's"
def own(value: Undefined):
    return floor(value)
class A(Base):
    def f(self):
        return datetime.min, Decimal(1), own(LIMIT + 0.5), helper(), self.size, self.mark
    def g(self, datetime):
        return datetime
A.mark = 3
seen.append(A)
"""
    names = loaded(with_answer(FILE.encode(), 12, answer))
    moment, *others = names["A"]().f()
    assert (str(moment), *others) == ("0001-01-01 00:00:00", 1, 1, "the file's", 1, 3)
    assert names["A"]().g(5) == 5 and len(names["seen"]) == 1 and names["__doc__"] == "Doc."
    assert names["later"]()[1].__module__ != "math"


def outcome(code, x, **names):
    exec(code, names)
    try:
        return names["A"]().f(x)
    except (ArithmeticError, TypeError) as error:
        return type(error)


@pytest.mark.parametrize("seed", range(12))
def test_a_switch_does_what_its_edit_does_and_a_rewrite_what_the_class_does(seed):
    marked = MarkedCode(
        split_at_class(random_class(seed).replace("while x < 0", "if x < 0"), "A")[1]
    )
    code, numbers = with_switches(marked.code, [mutant.edit for mutant in mutants_of(marked)])
    switched, x = compile(code, "m", "exec"), seed % 5
    assert len(numbers) > 5
    for (start, end, text), number in {(0, 0, ""): 0, **numbers}.items():
        edited = marked.code[:start] + text + marked.code[end:]
        assert outcome(switched, x, __board__=[number]) == outcome(edited, x)
    assert outcome(without_source(marked.code), x) == outcome(marked.code, x)


def test_switches_keep_declarations_and_docstrings():
    code = "class A:\n    def f(self, x):\n        'Doc.'\n        global n\n        n = x + 1\n        return n\n"
    switched, numbers = with_switches(code, [one.edit for one in mutants_of(MarkedCode(code))])
    assert {outcome(switched, 5, __board__=[n]) for n in (0, *numbers.values())} == {4, 6, 7, None}
    assert ast.get_docstring(ast.parse(switched).body[0].body[0]) == "Doc."


def test_a_reply_with_the_whole_file_works_once_it_is_placed():
    guarded = "try:\n    import json\nexcept ImportError:\n    json = None\n"
    above, below = "CODES = {k: v for k, v in [(1, 2)]}\n", "class Err(Exception): ...\n"
    emptied = f"{guarded}{above}class A:\n    pass\n{below}"
    own = "NAMES = {v: k for k, v in CODES.items()}\nclass A:\n    def f(self): return NAMES[2], math.e, Full\n"
    edited = (
        guarded.replace("import json", "import json, math")
        + above
        + own
        + below
        + "class Full(Err): ...\n"
    )
    exec(with_answer(emptied.encode(), 6, edited), names := {})
    assert names["A"]().f()[0] == 1
