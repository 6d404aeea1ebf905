"""`classmill prompts`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from classmill.cli import options, output


def prompts(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="Files that are there already stay.")],
    _store: options.StoreOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Copy the prompts into a folder, to edit them and give it as --prompts."""
    from classmill.llm.prompting import write_prompts

    written = write_prompts(folder)
    text = f"Wrote {output.count_of(len(written), 'prompt')} to {folder}."
    output.say_result({"folder": str(folder), "written": written}, as_json, text)
