"""How many distinct calls tests make. A table of a few would pass for the class."""

import ast
from collections.abc import Collection, Mapping
from pathlib import Path

from classmill.extract.syntax.nodes import is_string_statement
from classmill.extract.syntax.parse import parse
from classmill.extract.syntax.unparse import unparse
from classmill.harness.base import Reach
from classmill.harness.inside.probing import MARK
from classmill.problems.code import outer_functions
from classmill.problems.inside.places import DEFINITIONS

MOST_MARKS, _MARKS = 10_000, 9_000  # of a cut, and of the cases, which come after those
_SOURCE = (Path(__file__).with_name("inside") / "calls.py").read_text("utf-8")
# In names of its own, as the class's module may have other meanings for the builtins.
_NOTING = f"(lambda names: exec({_SOURCE!r}, names) or names['Noting'])({{}})"
_GLOBALS = "(lambda: 0).__globals__"  # also in the body of a class, where a method's hole is
# The constructor is given, so what it calls is a case. The others see the object half made.
_NO_CASES = frozenset(
    "__init__ __new__ __del__ __getattribute__ __init_subclass__ __set_name__".split()
)


def with_cases(marked_code: str) -> str:
    tree = parse(marked_code)
    for method in (one for one in outer_functions(tree) if one.name not in _NO_CASES):
        given = method.args
        parameters = *given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg
        call = f"__case__({method.name!r}, {', '.join(one.arg for one in parameters if one)})"
        method.body.insert(is_string_statement(method.body[0]), ast.parse(call).body[0])
    noting = ast.parse(f"{_GLOBALS}['__case__'] = {_NOTING}({MARK}, {MOST_MARKS}, {_MARKS})").body
    before = (noting if isinstance(one, DEFINITIONS) else [] for one in tree.body)
    tree.body = [one for own, node in zip(before, tree.body, strict=True) for one in (*own, node)]
    return unparse(tree)


def cases_apart(reach: Reach) -> Reach:
    cases = frozenset(mark for mark in reach.marks if mark >= MOST_MARKS)
    return reach._replace(marks=reach.marks - cases, cases=cases)


def count_cases(reaches: Mapping[str, Reach], shown: Collection[str] = ()) -> int:
    """How many cases there are that none of the `shown` tests makes."""
    return _distinct_calls(reaches.values()) - _distinct_calls([reaches[test] for test in shown])


def _distinct_calls(reaches: Collection[Reach]) -> int:
    """Calls that look alike but take different ways differ in a mock, a file or the like.

    Only of a test with one call is it known which way that call took.
    """
    calls = set().union(*(one.cases for one in reaches))
    ways = {(one.cases, one.marks) for one in reaches if len(one.cases) == 1}
    return len(calls) + len(ways) - len({cases for cases, _ in ways})
