"""`classmill bench list`."""

from classmill.cli import flags, options, output
from classmill.cli.bench.summary import size_and_hash


def list_(store: flags.OpenedStore, as_json: options.JsonOption = False) -> None:
    """List the store's benchmarks."""
    from classmill.problems.benchmarks import benchmark_names, load_benchmark
    from classmill.problems.leaks import leak_warnings, leaks_of

    found = [load_benchmark(store, name) for name in benchmark_names(store)]
    leaks = {one.name: leaks_of(store, one.problems) for one in found}
    if as_json:
        listed = [
            one.description() | ({"leaks": own} if (own := leaks[one.name]) else {})
            for one in found
        ]
        output.print_json({"benchmarks": listed})
    elif found:
        for one in found:
            output.note_each(f"{one.name}: {text}" for text in leak_warnings(leaks[one.name]))
        rows = [(one.name, size_and_hash(len(one.problems), one.hash)) for one in found]
        output.print_rows(*rows)
    else:
        output.say(f"None yet. Try: {output.command_line('bench', 'import', 'classeval')}")
