"""Which of a project problem's tests reach each method, for its scores at method level."""

import ast
from collections.abc import Iterator

from classmill.harness.base import Harness
from classmill.harness.inside.jobs import file_of
from classmill.harness.suite import TEST_SECONDS
from classmill.problems.code import Function, nodes_in, statements_of
from classmill.problems.problem import InProject, Problem
from classmill.rewriting.marks import MarkedCode

_SECONDS = 5 * TEST_SECONDS


def tests_by_method(problem: Problem, harness: Harness) -> dict[str, list[str]] | None:
    """For each method that is to be written, and that a test reaches. None if that is unknown."""
    home, suite = problem.home, harness.suite
    if not isinstance(home, InProject) or suite is None:
        return None

    def find() -> dict[str, list[str]] | None:
        marked = MarkedCode(home.cut.code)
        # In the order of a graded run, which has each file's tests together.
        tests = sorted(home.tests, key=lambda test: list(harness.groups).index(file_of(test)))
        reaches = harness.trace(home.cut.split(marked.marked_code), tests, _SECONDS, False, False)
        if not all(reach.passed for reach in reaches.values()):
            return None
        marks: dict[str, set[int | None]] = {}  # a property's getter and setter are one method
        given = {ast.dump(one) for _, one in _methods_in(statements_of(home.cut.stub))}
        for name, method in _methods_in(statements_of(home.cut.code)):
            if ast.dump(method) in given:
                continue
            inner = (node for one in method.body for node in nodes_in(one, ast.stmt))
            own = (marked.marks.get((node.lineno, node.col_offset)) for node in inner)
            marks.setdefault(name, set()).update(own)
        found = {
            name: [test for test, reach in reaches.items() if reach.marks & own]
            for name, own in marks.items()
            if name.rpartition(".")[2] not in (problem.anatomy.given_methods or ())
        }
        return {name: tests for name, tests in found.items() if tests} or None

    return suite.recall(find, home, problem.anatomy.given_methods)


def _methods_in(body: list[ast.stmt], owner: str = "") -> Iterator[tuple[str, Function]]:
    for node in body:
        if isinstance(node, Function):
            yield owner + node.name, node
        elif isinstance(node, ast.ClassDef):
            yield from _methods_in(node.body, f"{owner}{node.name}.")
