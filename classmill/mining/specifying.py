"""Make a problem solvable from its prompt, once its tests are chosen, or say what it lacks."""

import ast
import json
from collections.abc import Mapping
from dataclasses import replace

from classmill.harness.base import Reach
from classmill.making.decisions import Accepted, Decision, Rejected
from classmill.mining.quoting import Quote, joined
from classmill.problems.code import Function, nodes_in, tree_of
from classmill.problems.problem import Problem
from classmill.problems.skeletons import giving
from classmill.proving.cases import count_cases
from classmill.proving.demands import demanded, reveal
from classmill.proving.mutants import statements_in_methods
from classmill.proving.proof import Prover, skeleton_passes
from classmill.proving.rejection import RejectedError

UNDERSPECIFIED = "underspecified"
STEPS = ("twin", "free_methods", "few_cases", UNDERSPECIFIED)
_MOST_GIVEN, _MOST_TITLES = 0.5, 200


def _size_of(methods: list[Function]) -> int:
    return len(list(statements_in_methods(ast.Module(list(methods), []))))


def specified(
    prover: Prover,
    problem: Problem,
    reaches: Mapping[str, Reach],
    free: list[Function],
    quotes: Mapping[str, Quote],
    min_cases: int,
) -> Problem:
    """The prover's proven `problem`, with examples and the `free` methods' bodies in its prompt."""
    lines, names = {method.lineno for method in free}, [method.name for method in free]
    if _size_of(free) > _MOST_GIVEN * _size_of(prover.asked):
        reason = f"most of it is in {', '.join(names)}, which no test needs"
        raise RejectedError("free_methods", reason)
    cases, least_unseen = count_cases(reaches), (min_cases + 1) // 2
    if cases < min_cases:
        raise RejectedError("few_cases", f"its tests make {cases} distinct calls, of {min_cases}")
    doctests = [test for test, one in quotes.items() if _repeats_a_doctest(one, problem.skeleton)]
    if count_cases(reaches, doctests) < least_unseen:
        raise RejectedError("few_cases", "its tests hold little but the docstrings' examples")

    titled = quotes.values() if problem.home.environment_id else ()
    titles = list(dict.fromkeys(one.title for one in titled))
    titles += dict.fromkeys(
        f"{one.title.partition(' - ')[0]}: {one.case}" for one in titled if one.case
    )
    notes = replace(problem.notes, test_titles=titles[:_MOST_TITLES] or None)
    anatomy = replace(problem.anatomy, given_methods=names or None)
    final = prover.of(problem := replace(giving(problem, free), notes=notes, anatomy=anatomy))
    if free and skeleton_passes(final.trial()):
        reason = "it passes once it has the methods that no test needs"
        raise RejectedError("skeleton_passes", reason)

    asked = [method for method in prover.asked if method.lineno not in lines]
    constants = demanded(prover, reaches, asked, final.shown)
    sources = {test: quote.text for test, quote in quotes.items()}
    examples, hidden = reveal(prover, reaches, constants, sources, final.shown, least_unseen)
    code = joined(quotes[test] for test in examples)
    return replace(
        problem,
        notes=replace(notes, examples=examples, example_code=code or None),
        proof=replace(problem.proof, cases=cases, hidden_requirements=hidden),
    )


def _repeats_a_doctest(quote: Quote, skeleton: str) -> bool:
    """Whether a `>>>` line of the prompt has each argument of each of its calls."""
    shown = "".join(line for line in skeleton.split("\n") if line.lstrip().startswith(">>>"))
    calls = nodes_in(tree_of(quote.text), ast.Call) if shown else []
    own = (call for call in calls if not getattr(call.func, "attr", "").startswith("assert"))
    values = [one.value for call in own for one in nodes_in(call, ast.Constant)]
    return bool(values) and all(str(value) in shown for value in values)


def unless_underspecified(decision: Decision) -> Decision:
    if isinstance(decision, Accepted) and (hidden := decision.problem.proof.hidden_requirements):
        reason = f"its tests demand {', '.join(hidden):.500}"
        return Rejected(UNDERSPECIFIED, reason, json.dumps(hidden))
    return decision
