"""`classmill report`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from classmill.cli import flags, options, output
from classmill.store.store import Store


def report(
    settings: flags.StoreSettings,
    out: Annotated[Path, Option(metavar="FILE", help="The page.")] = Path("report.html"),
    release: Annotated[
        str | None, Option(metavar="NAME", help="Show this release's corpus, and not the store.")
    ] = None,
    figures: Annotated[
        Path | None, Option(metavar="FOLDER", help="Also save each chart there, as SVG and CSV.")
    ] = None,
    as_json: options.JsonOption = False,
) -> None:
    """Write one HTML page of the corpus, the benchmarks and the runs. It works offline."""
    from classmill.cli.progress import status_line
    from classmill.report.page import write_report

    store = Store.open(settings)
    with status_line(f"Writing {out}") as tell:
        summary = write_report(store, release, out, figures, settings.context_tokens, tell)
    if left_out := summary["failed_answers_left_out"]:
        output.note(
            f"{left_out:,} failed answers are counted, but did not fit. sample_results has them."
        )
    if left_out := summary["problems_left_out"]:
        output.note(
            f"{left_out:,} problems did not fit. `classmill bench show` prints any of them."
        )
    files = output.count_of(len(summary["figures"]), "file")
    saved = f", and {files} in {figures}" if figures else ""
    written = f"Wrote {out} ({output.size_text(summary['bytes'])}){saved}."
    output.say_result(summary, as_json, written, f"\nOpen: {out.absolute().as_uri()}")
