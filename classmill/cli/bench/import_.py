"""`classmill bench import`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from classmill.cli import flags, options, output
from classmill.cli.bench.summary import size_and_hash


def import_(
    settings: flags.StoreSettings,
    source: Annotated[
        str,
        Argument(metavar="FILE", help="JSON, JSON Lines or Parquet; or classeval, to download."),
    ],
    name: Annotated[str | None, Option(help="Default: the file's name, less its suffix.")] = None,
    replace: options.ReplaceOption = False,
    as_json: options.JsonOption = False,
) -> None:
    """Add a benchmark in ClassEval's or ClassEval-Pro's format to the store."""
    from classmill.problems.benchmarks import check_name, read_source, save_benchmark
    from classmill.store.store import Store

    name = Path(source).stem if name is None else name
    problems = read_source(source, output.note)
    check_name(name)
    benchmark = save_benchmark(Store.open(settings, create=True), name, problems, replace)
    if as_json:
        output.print_json(benchmark.description())
    else:
        output.say(f"{name}: {size_and_hash(len(problems), benchmark.hash)}")
        if any(problem.has_tests for problem in problems):
            output.say(f"\nTry: {output.command_line('bench', 'env', name)}")
            output.say(f"     {output.command_line('bench', 'check', name)}")
