"""What the gate demands of a release. Most of it follows from the declared schema."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from classmill.extract.licenses.expressions import is_allowed
from classmill.release.gate_data import TEXTS
from classmill.screening.gate import Check, GateResult, run_checks
from classmill.screening.terms import NO_LICENSE
from classmill.store import schema
from classmill.store.release_schema import RELEASE_TABLES
from classmill.store.releases import Release
from classmill.store.schema import TIERS

# Shares and medians of fewer classes move by chance.
MIN_CLASSES_FOR_DRIFT = 200
_LEAST_SHARE_LEFT = 0.7
_MOST_TIER_SHIFT = 0.15
_MOST_MEDIAN_FACTOR = 2

_IN_SET, _BETWEEN = "ExpectColumnValuesToBeInSet", "ExpectColumnValuesToBeBetween"
_KEYS = {"classes": "class_id", "dropped": "class_id", "repositories": "repository_name"}
_AT_LEAST_ONE = (
    *("CountLine", "CountLineCode", "CountStmt", "CountStmtDecl", "total_program_units"),
    *("start_line", "end_line", "complexity", "human_written_code", "class_skeleton", "signature"),
)
# The first is never greater than the second.
_ORDERED = (
    *(("CountLineBlank", "CountLine"), ("CountLineCode", "CountLine")),
    *(("CountLineComment", "CountLine"), ("CountLineCodeDecl", "CountLineCode")),
    *(("CountLineCodeExe", "CountLineCode"), ("AvgCountLine", "CountLine")),
    *(("AvgCountLineCode", "AvgCountLine"), ("AvgCountLineBlank", "AvgCountLine")),
    *(("CountStmtDecl", "CountStmt"), ("CountStmtExe", "CountStmt")),
    *(("AvgCyclomatic", "MaxCyclomatic"), ("MaxCyclomatic", "SumCyclomatic")),
    *(("CountDeclInstanceMethod", "CountDeclMethod"), ("CountDeclMethod", "CountDeclMethodAll")),
    *(("CountDeclMethod", "SumCyclomatic"), ("CountClassCoupledModified", "CountClassCoupled")),
    *(("total_doc_str", "total_program_units"), ("written_after", "first_seen_at")),
    ("new_after", "written_after"),
)


class Rules:
    """`tables` gains a column for each rule that is about more than one column's values."""

    def __init__(self, tables: dict[str, pl.DataFrame], release: Release) -> None:
        self.tables = tables
        self.release = release

    def _holds(self, kind: str, table: str, claim: str, rule: pl.Expr, *shown: str) -> Check:
        self.tables[table] = self.tables[table].with_columns(rule.fill_null(False).alias(claim))
        arguments = {"column": claim, "value_set": [True]}
        return Check(kind, table, claim, _IN_SET, arguments, shown)

    def _is_in(self, name: str, table: str, column: str) -> pl.Expr:
        return pl.col(name).is_in(self.tables[table][column].implode())

    def checks(self, previous: Release | None) -> list[Check]:
        found = [*self._row_counts(), *self._keys(), *self._classes()]
        for name in ("classes", "methods", "repositories", "dropped"):
            found += _column_checks(RELEASE_TABLES[name])
        if previous is not None:
            found += self._drift(previous)
        return found

    def _row_counts(self) -> Iterator[Check]:
        counts, between = self.release["counts"], "ExpectTableRowCountToBeBetween"
        yield Check("row_count", "classes", "at least one class is kept", between, {"min_value": 1})
        methods = int(self.tables["classes"]["CountDeclMethod"].sum())
        for table, count, claim in (
            ("classes", counts["classes"], "every kept class is written"),
            ("dropped", counts["chosen"] - counts["classes"], "kept and dropped add up to chosen"),
            ("methods", methods, "every method of a kept class is written"),
            ("sample", counts["sample"], "the whole sample is written"),
        ):
            exactly = {"min_value": count, "max_value": count}
            yield Check("row_count", table, f"{claim}: {count:,} rows", between, exactly)

    def _keys(self) -> Iterator[Check]:
        for table, key in _KEYS.items():
            unique = "ExpectColumnValuesToBeUnique"
            yield Check("key", table, f"{key} is unique", unique, {"column": key})
        is_kept = self._is_in("class_id", "classes", "class_id")
        yield self._holds("key", "methods", "its class is kept", is_kept)
        yield self._holds("key", "sample", "its class is kept", is_kept)
        yield self._holds("key", "dropped", "no class is both kept and dropped", ~is_kept)
        is_listed = self._is_in("repository_name", "repositories", "repository_name")
        yield self._holds("key", "classes", "its repository is listed", is_listed)

    def _classes(self) -> Iterator[Check]:
        col = pl.col
        for less, more in _ORDERED:
            rule = (col(less) <= col(more)).fill_null(True)
            yield self._holds("relation", "classes", f"{less} <= {more}", rule, less, more)
        lines = "CountLine", "start_line", "end_line"
        rule = col(lines[0]) == col("end_line") - col("start_line") + 1
        yield self._holds("relation", "classes", "CountLine is the span's length", rule, *lines)
        ratio = "CommentToCodeRatio", "CountLineComment", "CountLineCode"
        rule = (col(ratio[0]) - col(ratio[1]) / col(ratio[2])).abs() <= 0.00501
        yield self._holds("relation", "classes", "the ratio is that of its counts", rule, *ratio)

        yield self._holds("skeleton", "classes", "the skeleton compiles", col("skeleton_compiles"))
        units = "doc_tier", "total_doc_str", "total_program_units"
        rule = col("doc_tier") == tier_of_counts()
        yield self._holds("tier", "classes", "the tier agrees with its counts", rule, *units)

        rule = col("split_of_file").n_unique().over("repository_name") == 1
        yield self._holds("split", "classes", "a repository is in one split", rule, "split_of_file")
        rule = col("split") == col("split_of_file")
        yield self._holds("split", "classes", "a row is in its split's file", rule, "split")

        allowed = {name.lower() for name in self.release["settings"]["licenses"]}
        stated = self.tables["classes"]["license"].fill_null(NO_LICENSE).unique()
        accepted = [name for name in stated if is_allowed(name, allowed)]
        rule = col("license").fill_null(NO_LICENSE).is_in(accepted)
        yield self._holds("license", "classes", "the licence is allowed", rule, "license")

    def _drift(self, previous: Release) -> Iterator[Check]:
        before, now = previous["profile"], self.release["profile"]
        if before["classes"] < MIN_CLASSES_FOR_DRIFT:
            return
        self.tables["profile"] = pl.DataFrame([now])
        for name, old in before.items():
            if name == "classes":
                least, most = _LEAST_SHARE_LEFT * old, None
            elif name.startswith("share"):
                least, most = old - _MOST_TIER_SHIFT, old + _MOST_TIER_SHIFT
            else:  # one is added, as many medians are 0 or 1
                least = (old + 1) / _MOST_MEDIAN_FACTOR - 1
                most = (old + 1) * _MOST_MEDIAN_FACTOR - 1
            if name in now:
                claim = f"{name} stays near {old:,.6g}, as in {previous['name']}"
                arguments = {"column": name, "min_value": least, "max_value": most}
                yield Check("drift", "profile", claim, _BETWEEN, arguments, (name,))


def tier_of_counts() -> pl.Expr:
    documented, units = pl.col("total_doc_str"), pl.col("total_program_units")
    return (
        pl.when(documented == 0)
        .then(pl.lit("none"))
        .when(documented >= units)
        .then(pl.lit("full"))
        .when(documented < units)
        .then(pl.lit("partial"))
    )


def profile_of(classes: pl.DataFrame) -> dict[str, float]:
    if classes.is_empty():
        return {"classes": 0}
    shares = {f"share of {t}": (pl.col("doc_tier") == t).mean() for t in TIERS}
    medians = {f"median {one.name}": pl.col(one.name).median() for one in schema.METRICS}
    values = classes.select(**shares, **medians).fill_null(0).row(0, named=True)
    return {"classes": len(classes), **{name: round(value, 4) for name, value in values.items()}}


def _column_checks(table: schema.Table) -> Iterator[Check]:
    for column in table.columns:
        name, on = column.name, {"column": column.name}
        if not column.nullable:
            claim = f"{name} is never null"
            yield Check("null", table.name, claim, "ExpectColumnValuesToNotBeNull", on, (name,))
        if column.values:
            claim, arguments = f"{name} is a known value", on | {"value_set": list(column.values)}
            yield Check("range", table.name, claim, _IN_SET, arguments, (name,))
        if column.type in (schema.INT, schema.FLOAT) or name in TEXTS:
            least = int(name in _AT_LEAST_ONE)
            claim = f"{'the length of ' if name in TEXTS else ''}{name} is at least {least}"
            bounds = on | {"min_value": least}
            yield Check("range", table.name, claim, _BETWEEN, bounds, (name,))


def comparable_release(release: Release, earlier: list[Release]) -> Release | None:
    """The latest release that chose its classes alike. From any other, drift is intended."""
    same = (other for other in earlier[::-1] if _selection(other) == _selection(release))
    return next(same, None)


def _selection(release: Release) -> list[Any]:
    settings = release["settings"]
    dated_by = settings.get("written_after") and settings.get("dated_by", "written_after")
    return [dated_by, *(settings.get(key, ...) for key in ("where", "written_after", "licenses"))]


def run_gate(
    tables: dict[str, pl.DataFrame], release: Release, previous: Release | None
) -> GateResult:
    rules = Rules(tables.copy(), release)
    checks = rules.checks(previous)
    return run_checks(rules.tables, checks)
