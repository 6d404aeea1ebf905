"""`classmill bench list`."""

from classmill.cli import flags, options, output
from classmill.cli.bench.summary import size_and_hash


def list_(store: flags.OpenedStore, as_json: options.JsonOption = False) -> None:
    """List the store's benchmarks."""
    from classmill.problems.benchmarks import benchmark_names, load_benchmark

    found = [load_benchmark(store, name) for name in benchmark_names(store)]
    if as_json:
        output.print_json({"benchmarks": [one.description() for one in found]})
    elif found:
        output.print_rows(
            *((one.name, size_and_hash(len(one.problems), one.hash)) for one in found)
        )
    else:
        output.say(f"None yet. Try: {output.command_line('bench', 'import', 'classeval')}")
