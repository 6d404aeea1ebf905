"""`classmill bench sample`."""

from classmill.cli import flags, options, output
from classmill.cli.bench.summary import finish


def sample(
    settings: flags.StoreSettings,
    name: options.NameArgument,
    count: options.CountOption,
    choosing: flags.Sampling,
    replace: options.ReplaceOption = False,
    as_json: options.JsonOption = False,
) -> None:
    """Make a benchmark without tests from corpus classes, equally from each tier."""
    from classmill.cli.progress import status_line
    from classmill.selection.pool import Choice
    from classmill.selection.sampling import sample_benchmark
    from classmill.store.store import Store

    choice = Choice(**choosing)
    with status_line(f"Drawing {name}"):
        summary = sample_benchmark(Store.open(settings), settings, name, count, choice, replace)
    rows = [("Tiers", output.listed(summary["tiers"]))]
    if not summary["complete"]:
        rows.append(("Available", output.listed(summary["available"])))
    finish(summary, rows, as_json)
