"""`classmill bench list`."""

from classmill.cli import options, output
from classmill.core.settings import load_settings


def list_(store: options.StoreOption = None, as_json: options.JsonOption = False) -> None:
    """List the store's benchmarks."""
    from classmill.problems.benchmarks import benchmark_names, load_benchmark
    from classmill.store.store import Store

    opened = Store.open(load_settings(store=store))
    found = [load_benchmark(opened, name) for name in benchmark_names(opened)]
    if as_json:
        rows = [
            {"benchmark": b.name, "benchmark_hash": b.hash, "problems": len(b.problems)}
            for b in found
        ]
        output.print_json({"benchmarks": rows})
    elif found:
        output.print_rows(
            [
                (b.name, f"{output.count_of(len(b.problems), 'problem')}, hash {b.hash}")
                for b in found
            ]
        )
    else:
        output.say(f"None yet. Try: {output.command_line(store, 'bench', 'import', 'classeval')}")
