"""`classmill diff`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from classmill.cli import flags, options, output

_SHOWN = 10


def diff(
    store: flags.OpenedStore,
    old: Annotated[str, Argument(metavar="A", help="The earlier release.")],
    new: Annotated[str, Argument(metavar="B", help="The later release.")],
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write each class that differs to a CSV file.")
    ] = None,
    as_json: options.JsonOption = False,
) -> None:
    """Say which classes and repositories differ between two releases."""
    from classmill.core.textfiles import csv_text
    from classmill.release.comparing import CHANGES, compare
    from classmill.store.files import replacing

    summary, rows = compare(store, old, new)
    if out is not None:
        with replacing(out) as file:
            file.write(csv_text([rows.columns, *rows.rows()]).encode())
    if as_json:
        output.print_json(summary)
        return
    tiers = ", ".join(f"{tier} {a:,} to {b:,}" for tier, (a, b) in summary["tiers"].items())
    output.print_rows(
        ("Classes", output.listed({name: summary[name] for name in (*CHANGES, "unchanged")})),
        ("Removed because", output.listed(summary["removed_because"])),
        ("Between splits", output.listed({"moved": summary["moved_between_splits"]})),
        ("Tiers", tiers),
        *((f"Repositories {c}", output.some(summary[f"repositories_{c}"])) for c in CHANGES),
    )
    for change in CHANGES:
        for row in rows.filter(change=change).head(_SHOWN).iter_rows(named=True):
            output.say(f"  {change:<8}{row['class_name']}  ({row['repository_name']})")
    if out is None and any(summary[change] > _SHOWN for change in CHANGES):
        output.say("For all of them, add --out FILE.")
