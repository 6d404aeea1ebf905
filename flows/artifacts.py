"""How a flow begins and ends in Prefect: its log, its artifact and its state."""

from collections.abc import Iterator
from typing import Any

from prefect import State
from prefect.runtime import flow_run
from prefect.states import Completed, Failed

from classmill.core.markdown import as_code, markdown_table
from classmill.corpus.jobs import BuildOutcome
from classmill.corpus.summary import BuildSummary
from classmill.flows.run import Run
from classmill.flows.server import INCOMPLETE
from classmill.flows.watching import report, run_log

_MAX_LISTED = 500


def begin(run: Run) -> None:
    run.flow_run_id = flow_run.id
    logger = run_log()
    logger.info("%d sources for %s", len(run.plan.jobs), run.recorder.store.location)
    for outcome in run.plan.refused:
        logger.error("%s: %s", outcome.name, outcome.error)
    for key in run.plan.damaged:
        logger.warning("%s is missing or damaged, and will be rebuilt", key)


def conclude(run: Run, kind: str) -> State[Any]:
    summary = run.summary()
    report(
        _markdown(summary, run.recorder.outcomes),
        key=f"classmill-{kind}-summary",
        description="What was added, changed, removed and failed",
    )
    counts = "{added} added, {changed} changed, {unchanged} unchanged, {failed} failed"
    message = counts.format_map(vars(summary))
    if summary.failed:
        return Failed(name=INCOMPLETE, message=message)
    return Completed(message=message)


def _markdown(summary: BuildSummary, outcomes: list[BuildOutcome]) -> str:
    lines = [
        f"{summary.classes:,} classes from {summary.repositories:,} repositories "
        f"in {as_code(summary.store)}.",
        "",
        "| | Added | Changed | Removed | Failed | Unchanged | No commit after the cutoff |",
        "|---|--:|--:|--:|--:|--:|--:|",
        f"| Repositories | {summary.added} | {summary.changed} | | {summary.failed} "
        f"| {summary.unchanged} | {summary.not_updated} |",
        f"| Classes | {summary.classes_added} | {summary.classes_changed} "
        f"| {summary.classes_removed} | | | |",
    ]
    listed = [one for one in outcomes if one.action in ("failed", "added", "changed")]
    listed.sort(key=lambda one: (one.action != "failed", one.name))
    if listed:
        lines += [
            "",
            "| Repository | Outcome | Classes added | Changed | Removed | Error |",
            "|---|---|--:|--:|--:|---|",
        ]
    lines += [
        f"| {as_code(one.name)} | {one.action} | {one.classes_added} | {one.classes_changed} "
        f"| {one.classes_removed} | {as_code(one.error) if one.error else ''} |"
        for one in listed[:_MAX_LISTED]
    ]
    if len(listed) > _MAX_LISTED:
        lines += ["", f"{len(listed) - _MAX_LISTED:,} more are in the table `repositories`."]
    return "\n".join(lines)


def gate_failures(failures: list[dict[str, Any]]) -> Iterator[str]:
    """The gate's failed checks and their examples, as paragraphs of Markdown."""
    for failure in failures:
        yield f"**{failure['table']}: {failure['check']}**: {as_code(failure['found'])}"
        if examples := failure["examples"]:
            rows = (map(as_code, example.values()) for example in examples)
            yield markdown_table(list(examples[0]), rows)
