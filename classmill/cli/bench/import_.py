"""`classmill bench import`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from classmill.cli import options, output
from classmill.core.settings import load_settings


def import_(
    source: Annotated[
        str,
        Argument(metavar="FILE", help="JSON, JSON Lines or Parquet; or classeval, to download."),
    ],
    name: Annotated[str | None, Option(help="Default: the file's name, less its suffix.")] = None,
    replace: options.ReplaceOption = False,
    store: options.StoreOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Add a benchmark in ClassEval's or ClassEval-Pro's format to the store."""
    from classmill.problems.benchmarks import check_name, read_source, save_benchmark
    from classmill.store.store import Store

    settings, name = load_settings(store=store), Path(source).stem if name is None else name
    problems = read_source(source, output.note)
    check_name(name)
    benchmark = save_benchmark(Store.open(settings, create=True), name, problems, replace)
    if as_json:
        output.print_json(
            {"benchmark": name, "benchmark_hash": benchmark.hash, "problems": len(problems)}
        )
    else:
        output.say(f"{name}: {output.count_of(len(problems), 'problem')}, hash {benchmark.hash}")
        if any(problem.has_tests for problem in problems):
            output.say(f"\nTry: {output.command_line(store, 'bench', 'env', name)}")
            output.say(f"     {output.command_line(store, 'bench', 'check', name)}")
