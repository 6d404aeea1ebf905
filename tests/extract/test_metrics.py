import pytest

from classmill.store.schema import METRICS
from tests.support.extraction import classes_of, measure_files, only_class, picked

ACCOUNT = '''\
@decorator
class Account(Exception):
    """One.

    Two."""

    rate = 2  # percent

    def __init__(self, rows):
        self.rows = rows
        self.total = 0

    @staticmethod
    def count(rows):
        # Why.
        found = 0
        for row in rows:
            if row and isinstance(row, str):
                found += 1
            elif row is None:
                raise ValueError(
                    "#")
        return found if found else None
# Outside.
'''


def metrics(code):
    return picked(only_class(code), [one.name for one in METRICS])


def test_all_27_on_a_class_counted_by_the_rules():
    assert metrics(ACCOUNT) == {
        "CountLine": 22,
        "CountLineBlank": 4,
        "CountLineCode": 15,
        "CountLineComment": 5,
        "CountLineCodeDecl": 9,
        "CountLineCodeExe": 11,
        "CommentToCodeRatio": 0.33,
        "AvgCountLine": 7,
        "AvgCountLineBlank": 0,
        "AvgCountLineCode": 6,
        "AvgCountLineComment": 1,
        "CountStmt": 12,
        "CountStmtDecl": 8,
        "CountStmtExe": 9,
        "SumCyclomatic": 6,
        "MaxCyclomatic": 5,
        "AvgCyclomatic": 3,
        "MaxNesting": 2,
        "CountDeclMethod": 2,
        "CountDeclInstanceMethod": 1,
        "CountDeclInstanceVariable": 2,
        "CountClassBase": 1,
        "MaxInheritanceTree": 3,
        "CountDeclMethodAll": 12,
        "CountClassDerived": 0,
        "CountClassCoupled": 2,
        "CountClassCoupledModified": 0,
    }


@pytest.mark.parametrize(
    "variant",
    [
        ACCOUNT.replace("    ", "\t"),
        ACCOUNT.replace("percent\n\n", "percent\n\f\n"),
        "\f\n" + ACCOUNT,
    ],
)
def test_tabs_and_form_feeds_change_no_metric(variant):
    assert metrics(variant) == metrics(ACCOUNT)


@pytest.mark.parametrize(
    ("body", "complexity", "nesting"),
    [
        ("return a and b or [x for x in c if x]", 1, 0),
        ("return lambda: a if b else c", 1, 0),
        ("return f'{a if b else c}'", 2, 0),
        ("try: pass\n  except A: pass\n  except B: pass\n  finally: pass", 3, 1),
        ("async with a:\n   async for x in a: pass", 2, 2),
        ("match a:\n   case 1: pass\n   case _: pass", 3, 1),
        ("if a: pass\n  else:\n   if b: pass", 3, 2),
    ],
)
def test_complexity_and_nesting(body, complexity, nesting):
    row = only_class(f"class A:\n async def f(self):\n  {body}\n")
    assert (row["MaxCyclomatic"], row["MaxNesting"]) == (complexity, nesting)


def test_inheritance_and_coupling_resolve_across_files():
    rows = classes_of(
        {
            "src/pkg/__init__.py": "from .base import Base as Root",
            "src/pkg/base.py": "class Base(dict):\n def a(self): pass\n def b(self): pass",
            "src/pkg/parts.py": "__all__ = ['Part']\nclass Part: pass\nclass Hidden: pass",
            "src/pkg/middle.py": "import pkg\nclass Middle(pkg.Root):\n def a(self): pass",
            "src/pkg/leaf.py": """
                from pathlib import Path
                import requests
                from . import middle as m
                from .parts import *
                class Leaf(m.Middle):
                    def f(self, p: Path):
                        return Part(), Hidden(), requests.Session(), m.Middle(), int(p)
                """,
            "tests/test_it.py": "from pkg.base import *\nclass Fake(Base): pass",
        }
    )
    leaf = {"MaxInheritanceTree": 4, "CountDeclMethodAll": 31, "fan_out": 2, "fan_in": 0}
    leaf |= {"CountClassCoupled": 3, "CountClassCoupledModified": 1, "stdlib_classes_coupled": 1}
    assert picked(rows["Leaf"], leaf) == leaf
    assert (rows["Base"]["CountClassDerived"], rows["Base"]["fan_in"]) == (2, 2)
    assert (rows["Part"]["fan_in"], rows["Hidden"]["fan_in"]) == (1, 0)


def test_cycles_give_finite_metrics():
    rows = classes_of(
        {
            "a.py": "from b import *\nclass A(B):\n def f(self): return Missing",
            "b.py": "from a import *\nclass B(A):\n def g(self): pass",
        }
    )
    expected = {"MaxInheritanceTree": 1, "CountDeclMethodAll": 2, "CountClassDerived": 1}
    assert picked(rows["A"], expected) == picked(rows["B"], expected) == expected


def test_a_class_that_extends_its_imported_namesake():
    files = {"a.py": "class A:\n def f(self): pass", "b.py": "from a import A\nclass A(A): pass"}
    assert [row["CountDeclMethodAll"] for row in measure_files(files).classes] == [1, 1]


def test_fields_calls_and_call_depth():
    rows = measure_files(
        {
            "m.py": """
                class A:
                    def __init__(this, callback):
                        this.n, this.callback = 0, callback
                    def top(self):
                        self.n += 1
                        return sorted(self.items, key=self.middle)
                    def middle(self, x):
                        self.callback(self.size, lambda self: self.other)
                        return self.middle(x) or self.inherited()
                    @property
                    def size(self) -> int:
                        del self.cache
                    @staticmethod
                    def free(self):
                        self.ignored = 1
                """
        }
    )
    assert {m.name: (m.kind, *m[-3:]) for m in rows.methods[0]} == {
        "__init__": ("instance", [], ["callback", "n"], []),
        "top": ("instance", ["items", "n"], ["n"], ["middle"]),
        "middle": ("instance", ["callback"], [], ["size"]),
        "size": ("property", ["cache"], ["cache"], []),
        "free": ("static", [], [], []),
    }
    assert rows.methods[0][3].signature == "def size(self) -> int"
    assert rows.classes[0]["call_depth"] == 2
