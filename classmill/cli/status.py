"""`classmill status`."""

from itertools import groupby
from operator import itemgetter
from typing import Any

from typer import Exit

from classmill.cli import flags, options, output

_FAILURES_SHOWN = 20


def status(store: flags.OpenedStore, as_json: options.JsonOption = False) -> None:
    """Say what the store holds, what failed, and whether any of its files is damaged."""
    from classmill.corpus.summary import store_status

    found: dict[str, Any] = store_status(store) | {"repository_yield": []}
    if store.manifest().get("environments") and not found["damaged_files"]:
        from classmill.store.query import repository_yield

        found["repository_yield"] = repository_yield(store)
    if as_json:
        output.print_json(found)
    else:
        size, version = output.size_text(found["bytes"]), found["format_version"]
        output.print_rows(
            ("Store", f"{found['store']} ({size}, format {version})"),
            ("Repositories", output.listed(found["statuses"]) or "none"),
            *output.content_rows(found),
            ("Releases", ", ".join(found["releases"])),
            ("Benchmarks", ", ".join(found["benchmarks"])),
            ("Runs", output.some(found["runs"][::-1], 5)),
        )
        for benchmark, rows in groupby(found["repository_yield"], itemgetter("benchmark")):
            output.say(f"\n{benchmark or 'Only surveyed'}:")
            output.print_yield(own := list(rows)[:_FAILURES_SHOWN])
            if len(own) == _FAILURES_SHOWN:
                output.say("The table repository_yield has them all.")
        for failure in found["failures"][:_FAILURES_SHOWN]:
            output.say(f"Failed: {failure['source']}: {failure['error']}")
        if (more := len(found["failures"]) - _FAILURES_SHOWN) > 0:
            output.say(f"{more:,} more failures are in the table repositories.")
        if not any(found["statuses"].values()):
            output.say(output.suggestion("build", "pypi:attrs"))
    for key in found["damaged_files"]:
        output.note(f"Missing or damaged: {found['store']}/{key}")
    folders = {key.partition("/")[0] for key in found["damaged_files"]}
    if folders - {"results"}:
        output.note(f"To rebuild: {output.command_line('refresh')}")
    if "results" in folders:
        output.note("For a file in results/, repeat the command that made it.")
    if folders:
        raise Exit(output.EXIT_FAILED)
