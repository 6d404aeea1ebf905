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
        Argument(
            metavar="PATH", help="A bundle's folder; JSON, JSON Lines or Parquet; or classeval."
        ),
    ],
    name: Annotated[
        str | None, Option(help="Default: a bundle's own, or the file's less its suffix.")
    ] = None,
    replace: options.ReplaceOption = False,
    as_json: options.JsonOption = False,
) -> None:
    """Add a bundle, or a benchmark in ClassEval's or ClassEval-Pro's format, to the store."""
    from classmill.problems.benchmarks import CLASSEVAL, check_name, read_source, save_benchmark
    from classmill.store.store import Store

    if Path(source).is_dir() and source != CLASSEVAL:
        from classmill.bundles.reading import import_bundle
        from classmill.cli.progress import status_line

        with status_line(f"Importing {source}") as tell:
            benchmark = import_bundle(Path(source), settings, name, replace, tell)
        name, problems = benchmark.name, benchmark.problems
    else:
        name = Path(source).stem if name is None else name
        problems = read_source(source, output.note)
        check_name(name)
        benchmark = save_benchmark(Store.open(settings, create=True), name, problems, replace)
    lines = [f"{name}: {size_and_hash(len(problems), benchmark.hash)}"]
    if any(problem.home.tests for problem in problems):
        lines.append(output.suggestion("bench", "env", name))
        lines.append(f"     {output.command_line('bench', 'check', name)}")
    output.say_result(benchmark.description(), as_json, *lines)
