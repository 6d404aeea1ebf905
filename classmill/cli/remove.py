"""`classmill remove`."""

from typing import Annotated

from typer import Argument, Option

from classmill.cli import flags, options, output
from classmill.core.errors import UsageError


def remove(
    settings: flags.StoreSettings,
    sources: Annotated[
        list[str] | None,
        Argument(metavar="[SOURCE]...", help="A repository_name, or the source as built."),
    ] = None,
    runs: Annotated[
        list[str] | None, Option("--run", metavar="RUN", help="Remove this run. Repeatable.")
    ] = None,
    benchmarks: Annotated[
        list[str] | None,
        Option("--benchmark", metavar="NAME", help="Remove this benchmark. Its runs stay."),
    ] = None,
    as_json: options.JsonOption = False,
) -> None:
    """Take repositories, runs or benchmarks out of the store. `gc` then deletes their files."""
    from classmill.corpus.removal import remove_repositories
    from classmill.store.journal import benchmark_journal
    from classmill.store.results import find_run, remove_results
    from classmill.store.store import Store

    if not (sources or runs or benchmarks):
        raise UsageError("Name a source, a --run or a --benchmark to remove.")
    store, benchmarks = Store.open(settings), benchmarks or []
    run_ids = [find_run(store, given) for given in runs or ()]
    if unknown := set(benchmarks) - store.manifest().get("benchmarks", {}).keys():
        raise UsageError(f"The store has no benchmark {min(unknown)}. See `classmill bench list`.")
    names, classes = remove_repositories(store, sources, settings) if sources else ([], 0)
    remove_results(store, "runs", run_ids)
    remove_results(store, "benchmarks", benchmarks)
    remove_results(store, "checks", benchmarks)
    for name in benchmarks:
        benchmark_journal(store, name).clear()
    if as_json:
        results = {"runs_removed": run_ids, "benchmarks_removed": benchmarks}
        output.print_json({"removed": names, "classes_removed": classes, **results})
    else:
        lost = f": {output.count_of(classes, 'class', 'classes')}" if names else ""
        output.say(f"Removed {', '.join([*run_ids, *benchmarks, *names])}{lost}.")
        output.say(f"To free the space: {output.command_line('gc')}")
