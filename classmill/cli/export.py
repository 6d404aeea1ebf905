"""`classmill export`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from classmill.cli import flags, options, output


class ExportForm(StrEnum):
    OPENCLASSGEN = "openclassgen"
    SFT = "sft"


def export(
    store: flags.OpenedStore,
    name: options.ReleaseArgument,
    form: Annotated[
        ExportForm, Option("--as", help="The paper's 35 columns, or chat JSONL for fine-tuning.")
    ],
    out: Annotated[
        Path, Option(metavar="PATH", help="A .csv or .parquet file; for sft, a folder.")
    ],
    prompts: options.PromptsOption = None,
    include_empty: options.IncludeEmptyOption = False,
    as_json: options.JsonOption = False,
) -> None:
    """Write a release in a form that other tools read."""
    from classmill.cli.progress import status_line
    from classmill.llm.prompting import Prompts
    from classmill.release.exporting import export_openclassgen, export_sft
    from classmill.store.releases import load_release

    release = load_release(store, name)
    with status_line(f"Exporting {name}"):
        if form == ExportForm.SFT:
            files = export_sft(store, release, out, Prompts(prompts), include_empty)
        else:
            files = export_openclassgen(store, release, out)
    if as_json:
        output.print_json({"release": name, "classes": sum(files.values()), "files": files})
    else:
        output.print_rows(*((p, output.count_of(n, "class", "classes")) for p, n in files.items()))
