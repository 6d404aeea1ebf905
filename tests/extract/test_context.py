import ast
from textwrap import dedent

import pytest

from perf.oracles import undefined_names
from tests.support.extraction import classes_of, module_of


def run(row):
    """These classes are the tests' own, so they may be run."""
    namespace = {"__name__": "builtins"}
    exec(compile(module_of(row), "context", "exec", dont_inherit=True), namespace)
    return namespace[row["name"]]


def test_needs_are_followed_transitively_and_kept_in_order():
    row = classes_of("""\
        from __future__ import annotations
        import os, sys
        import requests
        SEP = os.sep
        UNUSED = 1
        class Base: pass
        class A(Base):
            def f(self, x: Later):
                return helper()
        def helper():
            return SEP
        class Later: pass
        print(A)
        """)["A"]
    assert row["context"] == dedent("""\
        from __future__ import annotations
        import os

        SEP = os.sep


        class Base: pass


        """)
    assert row["context_after"] == "\n\n\ndef helper():\n    return SEP\n\n\nclass Later: pass\n"
    assert (row["dependency_level"], run(row)().f(0)) == ("stdlib", "/")


@pytest.mark.parametrize(
    ("body", "needs_x"),
    [
        ("def f(self): return [x for x in ()]", False),
        ("def f(self): return [x for x in x]", True),
        ("def f(self): return lambda x: x", False),
        ("def f(self): return lambda x=x: x", True),
        ("def f(self):\n  try: pass\n  except OSError as x: return x", False),
        ("def f(self): return [(x := i) for i in ()], x", False),
        ("def f(self):\n  global x\n  x += 1", True),
        ("def f(self, a):\n  match a:\n   case [*x]: return x", False),
        ("x = 1\n def f(self): return x", True),
        ("x = 1\n y = x", False),
        ("x = x", True),
        ("x = 1\n y = [x for _ in ()]", True),
        ("def f(self) -> 'list[x]': pass", True),
        ("def f(self): return f'{1:{x}}'", True),
        ("def f(self): return self.x, dict(x=1), 'x'", False),
    ],
)
def test_scoping(body, needs_x):
    row = classes_of(f"x = 5\nclass A:\n {body}\n")["A"]
    assert (row["context"].strip(), row["dependency_level"]) == ("x = 5" * needs_x, "builtins")


@pytest.mark.parametrize(
    ("above", "level"),
    [
        ("x = len", "builtins"),
        ("import json as x", "stdlib"),
        ("from numpy import x", "third_party"),
        ("from . import x", "project"),
        ("from sibling import x", "project"),
        ("def x():\n import numpy", "third_party"),
        ("", "unresolved"),
        ("from numpy import *", "unresolved"),
        ("try: import ujson as x\nexcept ImportError: import json as x", "stdlib"),
        ("import typing\nif typing.TYPE_CHECKING:\n from numpy import x", "stdlib"),
        ("import sys\nif sys.platform == 'win32': x = 1\nelse: x = 2", "stdlib"),
    ],
)
def test_levels(above, level):
    code = f"{above}\nclass A:\n def f(self): return x\n"
    row = classes_of({"m.py": code, "sibling.py": "x = 1"})["A"]
    assert row["dependency_level"] == level
    assert bool(undefined_names(row)) == (level == "unresolved")
    if level in ("builtins", "stdlib"):
        assert run(row).__name__ == "A"


def test_star_imports_become_named_ones():
    files = {
        "base.py": "from more import *\nONE = 1",
        "more.py": "TWO = 2",
        "m.py": "from math import *\nfrom os.path import *\nfrom base import *\n"
        "class A: x = pi, TWO, pow",
    }
    row = classes_of(files)["A"]
    assert row["context"].strip() == "from math import pi, pow\nfrom base import TWO"
    assert row["dependency_level"] == "project"


def test_the_value_is_the_one_that_the_class_saw():
    row = classes_of("""
        N = 1
        N = 2
        N += 1
        TABLE = {}
        TABLE["a"] = 1
        TABLE.update(b=2)
        class A:
            n = N
            def f(self): return TABLE
        N = 9
        """)["A"]
    assert (run(row).n, run(row)().f()) == (3, {"a": 1, "b": 2})


def test_a_local_class_takes_what_its_function_defines():
    rows = classes_of("""
        import math
        def make(argument):
            scale = math.e
            class A:
                def f(self): return scale
            class B:
                def f(self): return argument
        """)
    assert run(rows["A"])().f() == pytest.approx(2.71828, abs=1e-4)
    assert rows["B"]["dependency_level"] == "unresolved"


def test_a_class_appears_once_in_its_module():
    row = classes_of("class A:\n def f(self): return make()\ndef make(): return A()")["A"]
    assert [node.name for node in ast.parse(module_of(row)).body] == ["A", "make"]
