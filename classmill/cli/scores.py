"""Show a run's scores, and the comparison of two."""

from typing import Any

from classmill.cli import output

_LEVELS = {
    "class_success": "Class",
    "class_partial_success": "Class, partial",
    "method_success": "Method",
    "method_partial_success": "Method, partial",
}
_FAULTS_SHOWN = 15


def _percent(estimate: dict[str, Any], sign: str = "") -> str:
    value, low, high = (estimate[name] for name in ("value", "low", "high"))
    interval = "" if low is None else f" [{100 * low:{sign}.1f}, {100 * high:{sign}.1f}]"
    return f"{100 * value:{sign}.1f}{interval}"


def _print_table(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    output.say()
    for row in rows:
        output.say("   ".join(map(str.ljust, row, widths)).rstrip())


def note_omissions(summary: dict[str, Any]) -> None:
    causes = {"setup_fault": "a fault of the set-up", "reference_fails": "its reference fails here"}
    lines = [
        f"Left out {one['task_id']}, as {causes[one['status']]}: {one['fault']}"
        for one in summary["left_out"]
    ]
    lines += [
        f"Counted {one['task_id']}, though its reference fails here: {one['fault']}"
        for one in summary["counted_despite_reference"]
    ]
    for line in lines[:_FAULTS_SHOWN]:
        output.note(line)
    if lines[_FAULTS_SHOWN:]:
        output.note(f"{len(lines) - _FAULTS_SHOWN:,} more are in the table run_problems.")
    if missing := summary["missing"]:
        output.note(
            f"No answer for {len(missing):,} of {summary['problems']:,} problems: "
            f"{output.some(missing, 5)}. Scores are over {summary['problems_scored']:,}."
        )


def print_run(summary: dict[str, Any], store_flag: str | None) -> None:
    fewest, most = summary["samples_per_problem"]
    others = {"without an answer": len(summary["missing"]), "left out": len(summary["left_out"])}
    scored = f"{summary['problems_scored']:,} of {summary['problems']:,} scored"
    labels = ", ".join(filter(None, (summary["model"], summary["strategy"])))
    dependencies = [
        f"{name[-1].upper()} {one['value']:.1%} (the references {one['reference']:.1%})"
        for name in ("dep_f", "dep_m")
        if (one := summary[name])["total"]
    ]
    output.print_rows(
        [
            ("Run", f"{summary['run_id']}: {labels} on {summary['benchmark']}"),
            (
                "Judged",
                "by {protocol}, on Python {python_version}, sandbox {sandbox}".format_map(summary),
            ),
            ("Problems", "; ".join(filter(None, (scored, output.listed(others))))),
            (
                "Answers",
                f"{summary['samples']:,}, {fewest}{f' to {most}' * (most > fewest)} for each",
            ),
            ("Failures", output.listed(summary["failure_kinds"]) or "none"),
            ("DEP", ", ".join(dependencies)),
        ]
    )
    rates = summary["pass_at_k"]
    heading = ["% [95% interval]", *(f"pass@{k}" for k in rates["class_success"])]
    _print_table(
        [heading, *([_LEVELS[n], *map(_percent, by_k.values())] for n, by_k in rates.items())]
    )
    rows = [["Mean", "Answers", "Empty skeleton", ""]]
    for name, one in summary["similarity"].items():
        skeleton = "" if one["skeleton"] is None else f"{one['skeleton']:.3f}"
        part = f"over {one['samples']:,} answers" * (one["samples"] < summary["samples"])
        rows.append([name, f"{one['mean']:.3f}", skeleton, part])
    _print_table(rows)
    if "harness" in summary and most > fewest:
        inflated = summary["harness"]["pass_at_k"]["class_success"]["1"]
        output.say(
            f"\nWith uneven counts, ClassEval-Pro's own formula gives pass@1 {inflated:.1%}."
        )
    query = (
        "SELECT task_id, sample, failure_kind, message FROM sample_results "
        f"WHERE run_id = $${summary['run_id']}$$ AND NOT passed"
    )
    output.say(f"\nTry: {output.command_line(store_flag, 'sql', query)}")


def print_comparison(summary: dict[str, Any]) -> None:
    def described(run: dict[str, Any]) -> str:
        labels = ", ".join(filter(None, (run["model"], run["strategy"], run["protocol"])))
        return (
            f"{run['run_id']}: {labels}, {run['problems_scored']:,} problems of {run['benchmark']}"
        )

    output.print_rows(
        [
            ("First", described(summary["first"])),
            ("Second", described(summary["second"])),
            ("Problems", f"{summary['problems']:,} that both scored"),
        ]
    )
    rows = [["pass@1, %", "First", "Second", "Difference [95% interval]", "Problems better, worse"]]
    for level, one in summary["pass_at_1"].items():
        values = (f"{100 * one[name]:.1f}" for name in ("first", "second"))
        rows.append(
            [
                _LEVELS[level],
                *values,
                _percent(one["difference"], "+"),
                f"{one['better']}, {one['worse']}",
            ]
        )
    _print_table(rows)
