"""Radon's measures of a class's source, as radon itself computes them."""

import sys
import warnings
from typing import Any

from radon.metrics import h_visit_ast, mi_compute
from radon.raw import analyze
from radon.visitors import ComplexityVisitor

from classmill.extract.syntax.literals import plain_stand_in, remarkable_spans
from classmill.extract.syntax.parse import MAX_DEPTH, parse

# Radon's visitors use up to four frames for each level of the tree.
_FRAMES_NEEDED = 5 * MAX_DEPTH


def radon_measures(code: str) -> dict[str, Any]:
    """A class's `radon_*` columns. It raises the recursion limit, so call it in a worker."""
    with warnings.catch_warnings(action="ignore"):
        tree = parse(code)
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(limit + _FRAMES_NEEDED)
        try:
            halstead = h_visit_ast(tree).total
            complexity = ComplexityVisitor.from_ast(tree)
        finally:
            sys.setrecursionlimit(limit)
        index = _maintainability(code, halstead.volume, complexity.total_complexity)
    measured = complexity.classes[0]
    return {
        "radon_complexity": measured.complexity,
        "radon_total_complexity": measured.real_complexity,
        "radon_max_complexity": max((method.complexity for method in measured.methods), default=0),
        "radon_maintainability_index": index,
        "radon_halstead_distinct_operators": halstead.h1,
        "radon_halstead_distinct_operands": halstead.h2,
        "radon_halstead_total_operators": halstead.N1,
        "radon_halstead_total_operands": halstead.N2,
        "radon_halstead_vocabulary": halstead.vocabulary,
        "radon_halstead_length": halstead.length,
        "radon_halstead_calculated_length": float(halstead.calculated_length),
        "radon_halstead_volume": float(halstead.volume),
        "radon_halstead_difficulty": float(halstead.difficulty),
        "radon_halstead_effort": float(halstead.effort),
        "radon_halstead_time": halstead.time,
        "radon_halstead_bugs": halstead.bugs,
    }


def _maintainability(code: str, volume: float, complexity: int) -> float | None:
    """`radon.metrics.mi_visit(code, multi=True)`, without parsing the code a second time."""
    if volume <= 0:
        return float(mi_compute(volume, complexity, 0, 0))  # the lines do not matter then
    try:
        raw = analyze(_with_plain_strings(code))
    except (SyntaxError, AssertionError):
        return None
    comments = (raw.comments + raw.multi) / float(raw.sloc) * 100 if raw.sloc else 0
    return float(mi_compute(volume, complexity, raw.lloc, comments))


def _with_plain_strings(code: str) -> str:
    """The code without f-strings, whose colons radon counts as statements from Python 3.12."""
    pieces, offset = [], 0
    for start, end, literal in remarkable_spans(code):
        if literal is not None and literal.parts is not None:
            text = code[start:end]
            if "\n" in text:  # radon counts a string's blank lines apart, so they must stay
                lines = ["x" if line.strip() else "" for line in text.split("\n")]
                text = '"""' + "\n".join(lines) + '"""'
            else:
                text = plain_stand_in(text)
            pieces += [code[offset:start], text]
            offset = end
    return "".join([*pieces, code[offset:]])
