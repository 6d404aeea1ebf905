"""The gate of an edition. It looks at the problems as they would be stored, and trusts no step."""

from collections.abc import Sequence

import polars as pl

from classmill.live.options import cutoff_of
from classmill.live.repeats import row_for
from classmill.live.screen import EditionScreen
from classmill.problems.formats.table import problem_in, row_of
from classmill.problems.ledger import Ledger
from classmill.problems.problem import Problem
from classmill.screening.gate import Check, GateResult, run_checks
from classmill.screening.problem_secrets import secrets_in
from classmill.selection.copies import repeats, tokenised
from classmill.store.results import frame_of_rows

_TABLE = "problems"
_MEASURES = ("branch_coverage", "line_coverage", "mutation_score")
_Claim = tuple[str, str, pl.Expr, list[str]]  # its kind, its words, its rule, and what to show


def gate_edition(problems: Sequence[Problem], ledger: Ledger, screen: EditionScreen) -> GateResult:
    frame = frame_of_rows(_TABLE, [row_of(one) | {"benchmark": ledger.name} for one in problems])
    stored = list(map(problem_in, frame.to_dicts()))
    claims = [*_proofs(ledger), *_newness(stored, ledger, screen), *_sharing(stored, screen)]
    checks = []
    for kind, claim, rule, shown in claims:
        frame = frame.with_columns(rule.fill_null(False).alias(claim))
        holds = "ExpectColumnValuesToBeInSet", {"column": claim, "value_set": [True]}
        checks.append(Check(kind, _TABLE, claim, *holds, ("task_id", *shown)))
    unique = "task_id is unique", "ExpectColumnValuesToBeUnique", {"column": "task_id"}
    return run_checks({_TABLE: frame}, [*checks, Check("key", _TABLE, *unique, ("task_id",))])


def _each(values: list[bool]) -> pl.Expr:
    return pl.lit(pl.Series(values, dtype=pl.Boolean))


def _proofs(ledger: Ledger) -> list[_Claim]:
    found: list[_Claim] = [
        ("proof", "its reference passes", pl.col("reference_passes"), []),
        ("proof", "its empty skeleton fails", pl.col("skeleton_fails"), []),
        ("proof", "it has a test", pl.col("test_count") > 0, ["test_count"]),
    ]
    for name in _MEASURES:
        least = ledger.settings[f"min_{name}"]
        found.append(("proof", f"{name} is {least:g} or more", pl.col(name) >= least, [name]))
    if not ledger.settings.get("allow_underspecified"):
        is_specified = pl.col("hidden_requirements").list.len() == 0
        found.append(("proof", "its prompt has all that its tests demand", is_specified, []))
    return found


def _newness(problems: list[Problem], ledger: Ledger, screen: EditionScreen) -> list[_Claim]:
    cutoff, include_edited = cutoff_of(ledger), bool(ledger.settings.get("include_edited"))
    dates = (one.provenance.new_since(include_edited) for one in problems)
    is_new = _each([bool(date and date >= cutoff) for date in dates])
    rows = list(map(row_for, problems))
    again = screen.repeats.among(rows).keys() | repeats(tokenised(rows))
    earlier = [one.task_id for one in ledger.problems]
    return [
        ("date", f"it is new since {cutoff:%Y-%m-%d}", is_new, ["new_after"]),
        ("copy", "it is no edit or copy", _each([r["class_id"] not in again for r in rows]), []),
        ("key", "no earlier edition has its task_id", ~pl.col("task_id").is_in(earlier), []),
    ]


def _sharing(problems: list[Problem], screen: EditionScreen) -> list[_Claim]:
    sources, terms = [one.provenance for one in problems], screen.terms
    is_allowed = [terms.allows(one.license) for one in sources]
    is_willing = [not terms.opt_outs.matching(str(one.repository_name)) for one in sources]
    return [
        ("license", "its licence allows sharing", _each(is_allowed), ["license"]),
        ("license", "its repository has not opted out", _each(is_willing), []),
        ("secret", "it holds no secret", _each([not kind for kind in secrets_in(problems)]), []),
    ]
