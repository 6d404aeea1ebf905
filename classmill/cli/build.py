"""`classmill build`."""

import gc
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from classmill.cli import flags, options, output
from classmill.core.dates import parse_cutoff
from classmill.core.errors import UsageError

if TYPE_CHECKING:
    from classmill.corpus.summary import BuildSummary

_NEXT_QUERY = "SELECT repository_name, doc_tier, count(*) FROM classes GROUP BY ALL ORDER BY ALL"


def build(
    settings: flags.BuildSettings,
    sources: Annotated[
        list[str] | None,
        Argument(
            metavar="[SOURCE]...",
            help="owner/name, a git URL or a path, each with an optional @REF; "
            "or pypi:NAME[==VERSION].",
        ),
    ] = None,
    lists: Annotated[
        list[Path] | None,
        Option(
            "--list", metavar="FILE", help="A text file of sources, or a CSV with such a column."
        ),
    ] = None,
    column: Annotated[
        str | None, Option(metavar="NAME", help="That column's heading, where it is not obvious.")
    ] = None,
    follow: Annotated[
        bool, Option("--follow", help="Take each pypi: package from its repository, at its tag.")
    ] = False,
    updated_after: options.UpdatedAfterOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Fetch sources, extract and measure their classes, and store them."""
    from classmill.sources.lists import Entry, read_list

    cutoff = parse_cutoff(updated_after)
    entries = [Entry(source, {}) for source in sources or ()]
    for path in lists or ():
        entries += read_list(path, column)
    if not entries:
        raise UsageError("Name a source, as in `classmill build pypi:attrs`, or give --list FILE.")

    from classmill.corpus.following import followed
    from classmill.flows import run

    entries = followed(entries, settings, output.note) if follow else entries
    run_and_report(partial(run.build, entries, settings, cutoff), as_json)


def run_and_report(work: Callable[..., "BuildSummary"], as_json: bool) -> None:
    from classmill.cli.progress import repository_progress

    # A build makes millions of objects that hold no cycles, and each collection visits them.
    gc.set_threshold(200_000, 20, 100)
    with repository_progress() as progress:
        summary = work(progress=progress)
    for key in summary.damaged_files:
        output.note(f"Found missing or damaged: {summary.store}/{key}")
    for failure in summary.failures:
        output.note(f"Failed: {failure['source']}: {failure['error']}")
    if as_json:
        output.print_json(asdict(summary))
    else:
        _print_summary(summary)
    if summary.failed:
        raise Exit(output.EXIT_FAILED if summary.nothing_succeeded else output.EXIT_INCOMPLETE)


def _print_summary(summary: "BuildSummary") -> None:
    actions = {
        "added": summary.added,
        "changed": summary.changed,
        "unchanged": summary.unchanged,
        "without a commit after the cutoff": summary.not_updated,
        "failed": summary.failed,
    }
    classes = {
        "added": summary.classes_added,
        "changed": summary.classes_changed,
        "removed": summary.classes_removed,
    }
    empty = f" ({summary.empty:,} with no Python files)" if summary.empty else ""
    output.print_rows(
        ("Store", summary.store),
        ("Repositories", (output.listed(actions) or "none") + empty),
        *output.content_rows(asdict(summary)),
        ("Class changes", output.listed(classes) if summary.changed else ""),
    )
    if summary.classes:
        output.say(f"\nTry: {output.command_line('sql', _NEXT_QUERY)}")
