"""`classmill compare`."""

from typing import Annotated

from typer import Argument

from classmill.cli import options, output
from classmill.cli.tables import Form, FormOption
from classmill.core.settings import load_settings

RunArgument = Annotated[str, Argument(metavar="RUN", help="The start of its id or of its label.")]


def compare(
    first: RunArgument,
    second: RunArgument,
    form: FormOption = Form.TABLE,
    store: options.StoreOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Give the difference between two runs, on the problems that both scored."""
    from classmill.cli.scores import print_comparison
    from classmill.scoring.comparing import compare_runs
    from classmill.store.store import Store

    summary = compare_runs(Store.open(load_settings(store=store)), first, second)
    for warning in summary["warnings"]:
        output.note(f"Warning: {warning} The difference may not be the models' doing.")
    if as_json:
        output.print_json(summary)
    else:
        print_comparison(summary, form)
