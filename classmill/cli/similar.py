"""`classmill similar`."""

from enum import StrEnum
from typing import Annotated

from typer import Option

from classmill.cli import flags, options, output


class Nearness(StrEnum):
    METRICS = "metrics"
    TEXT = "text"


def similar(
    store: flags.OpenedStore,
    name: options.ClassArgument,
    by: Annotated[
        Nearness, Option(help="The 27 metrics, or the words of the skeleton.")
    ] = Nearness.METRICS,
    count: Annotated[
        int, Option("--count", "-k", min=1, max=400, metavar="N", help="Neighbours to list.")
    ] = 10,
    repository: options.RepositoryOption = None,
    release: options.FromReleaseOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """List the classes that are nearest to one."""
    from classmill.selection.neighbours import by_metrics, by_text
    from classmill.store.lookup import find_class
    from classmill.store.query import connect

    connection = connect(store, release)
    own = find_class(connection, name, repository, is_release=release is not None)
    found = (by_text if by == Nearness.TEXT else by_metrics)(connection, own, count)
    if as_json:
        about = {key: own[key] for key in ("class_id", "class_name")}
        output.print_json({**about, "by": by.value, "neighbours": found})
        return
    output.say(
        f"{'Nearest' if found else 'No class is near'} to {own['class_name']}, by {by.value}"
    )
    shown = ("class_id", "class_name", "repository_name", "CountLine")
    rows = [[f"{one['distance'] or 0:.3f}", *(str(one[key]) for key in shown)] for one in found]
    if rows:
        output.print_table([["Distance", "Id", "Class", "Repository", "Lines"], *rows])
