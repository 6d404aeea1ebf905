"""Tests that a model writes, when it is shown what the others have missed."""

import ast
import re
from collections.abc import Collection, Iterator, Sequence

from classmill.answers.replies import tests
from classmill.core.markdown import fenced
from classmill.extract.text import SourceText
from classmill.llm.prompting import Prompts
from classmill.mining.candidate import Candidate, is_public
from classmill.mining.standalone.suite import Case, CaseGroup
from classmill.problems.code import Function, lines_of, nodes_in, statements_of, tree_of
from classmill.proving.mutants import Mutant

_MOST_LISTED = 30
# These read messages, internals or the module, or replace a part of the class.
_UNFAIR_WORDS = frozenset(
    "assertRaisesRegex assertWarnsRegex assertLogs exception skip skipIf skipUnless skipTest "
    "SkipTest expectedFailure patch vars dir id globals inspect getattr hasattr setattr eval exec "
    "__dict__ __module__ __name__ __qualname__ __doc__ __code__ __file__ modules".split()
)


def prompt_for(
    prompts: Prompts, candidate: Candidate, reached: Collection[int], survivors: Sequence[Mutant]
) -> str:
    marked = candidate.marked
    lines = [line.strip() for line in lines_of(marked.code)]
    untaken = (branch for mark, branch in marked.branches.items() if mark not in reached)
    missed = [f"{lines[branch.line - 1]}  # {branch.outcome}" for branch in untaken]
    changed = [
        f"{lines[line - 1]}  # with {marked.code[start:end]!r} changed to {text!r}"
        for (start, end, text), line, mark in survivors
        if mark in reached
    ]
    return prompts.fill(
        "mine-tests",
        class_name=candidate.name,
        code=fenced(candidate.solution),
        attributes=", ".join(sorted(name for name in candidate.revealed if name[0] != "_")),
        branches=fenced("\n".join(missed[:_MOST_LISTED]) or "# none"),
        mutants=fenced("\n".join(changed[:_MOST_LISTED]) or "# none"),
    )


def _is_fair(node: ast.AST, candidate: Candidate, own_attributes: Collection[str]) -> bool:
    for one in ast.walk(node):
        word = getattr(one, "attr", None) or getattr(one, "id", None)
        if word in _UNFAIR_WORDS:
            return False
        if isinstance(one, ast.Attribute):
            # A stand-in that the tests define may read another's fields, as in `other._value`.
            is_own = one.attr in own_attributes and (
                ast.unparse(one.value) == "self" or one.attr not in candidate.words
            )
            if not is_own and (one.attr in candidate.hidden or not is_public(one.attr)):
                return False
        if isinstance(one, ast.Constant) and re.search(r"0x[0-9a-f]{6}|answer\.", str(one.value)):
            return False
    return True


def cases_in(reply: str, candidate: Candidate, turn: int) -> Iterator[Case]:
    """The reply's tests that a right answer could pass without having seen the reference."""
    own_names = {node.name for node in statements_of(candidate.solution) if hasattr(node, "name")}
    code = tests.test_code_in(reply, own_names)
    if code is None or (tree := tree_of(code)) is None:
        return
    source, classes = SourceText(code), tests.test_classes_in(tree)
    with_tests = [node for node in classes if tests.tests_of(node)]
    around = [node for node in tree.body if node not in with_tests]
    of_tests = {n.attr for n in nodes_in(tree, ast.Attribute) if type(n.ctx) is ast.Store}
    of_tests |= {n.name for n in ast.walk(tree) if isinstance(n, Function)}
    asserting = tests.asserting_functions(tree)
    for number, node in enumerate(with_tests, 1):
        support = [one for one in node.body if not getattr(one, "name", "").startswith("test")]
        shared = *around, *support, *node.decorator_list
        if all(_is_fair(one, candidate, of_tests) for one in shared):
            group = CaseGroup(
                f"{candidate.name}TestWritten{turn}_{number}",
                ", ".join(map(ast.unparse, node.bases)),
                tuple(source.statement(one, "    ") for one in support),
                tuple(map(source.statement, around)),
            )
            for test in tests.tests_of(node):
                if test in asserting and _is_fair(test, candidate, of_tests):
                    yield Case(group, test.name, source.statement(test, "    "), "model")
