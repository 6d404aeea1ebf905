"""A problem as a row of the table `problems`."""

import json
from dataclasses import replace

from classmill.problems.formats.classeval import CORE_FIELDS, own_fields, problem_from, record_of
from classmill.problems.formats.seals import without_proof
from classmill.problems.problem import Problem
from classmill.store.results import Row


def row_of(problem: Problem) -> Row:
    record = record_of(problem)
    core = {name: record.pop(name) for name in CORE_FIELDS}
    site = vars(problem.project) if problem.project else {}
    return (
        own_fields(problem)
        | site
        | core
        | {"kind": problem.kind, "edition": problem.edition}
        | {"other_fields": json.dumps(record)}
    )


def problem_in(row: Row) -> Problem:
    core = {name: row[name] for name in CORE_FIELDS}
    record = core | json.loads(row["other_fields"])
    problem = problem_from(record, row["task_id"], is_ours=row.get("kind") == "project")
    problem = replace(problem, edition=row.get("edition") or 1)
    is_vouched_for = any(row.get(name) is not None for name in vars(problem.proof))
    return problem if is_vouched_for else without_proof(problem)
