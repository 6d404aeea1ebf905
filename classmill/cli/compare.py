"""`classmill compare`."""

from typing import Annotated

from typer import Argument

from classmill.cli import flags, options, output
from classmill.cli.tables import Form, FormOption

RunArgument = Annotated[str, Argument(metavar="RUN", help="The start of its id or of its label.")]


def compare(
    store: flags.OpenedStore,
    first: RunArgument,
    second: RunArgument,
    form: FormOption = Form.TABLE,
    as_json: options.JsonOption = False,
) -> None:
    """Give the difference between two runs, on the problems that both scored."""
    from classmill.cli.scores import print_comparison
    from classmill.scoring.comparing import compare_runs

    summary = compare_runs(store, first, second)
    for warning in summary["warnings"]:
        output.note(f"Warning: {warning} The difference may not be the models' doing.")
    output.print_result(summary, as_json, lambda found: print_comparison(found, form))
