"""The quality gate: run the rules in Great Expectations, and say what failed."""

import logging
import os
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

_EXAMPLES = 3
_IDENTIFYING = ("class_id", "repository_name", "class_name")


class Check(NamedTuple):
    kind: str
    table: str
    claim: str
    expectation: str  # its name in Great Expectations
    arguments: dict[str, Any]
    shown: tuple[str, ...] = ()  # the columns of an example row


@dataclass(frozen=True)
class FailedCheck:
    kind: str
    table: str
    check: str
    found: str
    examples: list[dict[str, Any]]  # they never hold code


@dataclass(frozen=True)
class GateResult:
    checks: int
    failures: list[FailedCheck]


def run_checks(tables: dict[str, pl.DataFrame], checks: list[Check]) -> GateResult:
    failures = []
    for name, frame in tables.items():
        own = [check for check in checks if check.table == name]
        results = _validate(frame, own)
        failures += [_failure(own[n], result, frame) for n, result in results if not result.success]
    return GateResult(len(checks), failures)


def _validate(frame: pl.DataFrame, checks: list[Check]) -> list[tuple[int, Any]]:
    os.environ.setdefault("GX_ANALYTICS_ENABLED", "false")
    import great_expectations as gx
    from great_expectations.data_context.types import base

    for name in (gx.__name__, base.__name__):  # the second sets a level of its own
        logging.getLogger(name).setLevel(logging.ERROR)
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = base.ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("release").add_dataframe_asset("table")
    used = [
        name for name in frame.columns if any(c.arguments.get("column") == name for c in checks)
    ]
    data = frame.select(used or frame.columns[:1]).to_pandas()
    batch = asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": data})
    expectations = [
        getattr(gx.expectations, check.expectation)(**check.arguments, meta={"number": number})
        for number, check in enumerate(checks)
    ]
    results = batch.validate(
        gx.ExpectationSuite("gate", expectations), result_format="SUMMARY"
    ).results
    numbered = {one.expectation_config.meta["number"]: one for one in results}  # type: ignore[union-attr]
    return [(number, numbered[number]) for number in range(len(checks))]


def _failure(check: Check, outcome: Any, frame: pl.DataFrame) -> FailedCheck:
    result = outcome.result
    if "unexpected_count" in result:
        found = f"{result['unexpected_count']:,} of {len(frame):,} rows break this"
    elif "observed_value" in result:
        found = f"there are {result['observed_value']:,} rows"
    else:  # an expectation that crashes is returned as a failed result
        crashes = map(str, [outcome.exception_info, *outcome.exception_info.values()])
        said = re.findall(r"exception_message['\"]: ['\"](.*?)['\"], ", " ".join(crashes))
        found = f"it could not be checked: {said[0] if said else 'no reason was given'}"
    shown = [name for name in dict.fromkeys([*_IDENTIFYING, *check.shown]) if name in frame.columns]
    rows = result.get("partial_unexpected_index_list") or []
    examples = [frame.select(shown).row(row, named=True) for row in rows[:_EXAMPLES]]
    return FailedCheck(check.kind, check.table, check.claim, found, examples)
