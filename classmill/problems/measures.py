"""Measure a problem's class as the corpus measures any other."""

from typing import Any

from classmill.core.errors import UnreadableFileError
from classmill.core.textfiles import encodable
from classmill.extract.file import extract_text
from classmill.extract.measure import measure
from classmill.extract.syntax.decode import normalise
from classmill.problems.problem import Problem
from classmill.problems.skeletons import python_skeleton
from classmill.store.schema import METRICS


def class_row(code: str, name: str) -> dict[str, Any] | None:
    """The last top-level class of that name, with the columns that need no repository."""
    try:
        text = normalise(encodable(code))
        rows = measure("package", [extract_text("module.py", text)]).classes
    except UnreadableFileError:
        return None
    return next((r for r in reversed(rows) if r["name"] == name and r["is_top_level"]), None)


def measures_of(problem: Problem) -> dict[str, Any]:
    """The reference's metrics, and the tier of the skeleton."""
    reference = class_row(problem.solution_code, problem.class_name) or {}
    tier = problem.provenance.doc_tier
    if tier is None and (skeleton := python_skeleton(problem)):
        tier = (class_row(skeleton, problem.class_name) or {}).get("doc_tier")
    names = ["call_depth", *(column.name for column in METRICS)]
    return {name: reference.get(name) for name in names} | {"doc_tier": tier}
