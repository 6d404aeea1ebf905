"""`classmill remove`."""

from typing import Annotated

from typer import Argument, Option

from classmill.cli import flags, options, output
from classmill.core.errors import UsageError
from classmill.core.settings import Settings
from classmill.store.store import Store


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
    """Take repositories, runs or benchmarks out of the store. A source's problems are retired."""
    from classmill.store.journal import benchmark_journal
    from classmill.store.results import find_run, remove_results

    if not (sources or runs or benchmarks):
        raise UsageError("Name a source, a --run or a --benchmark to remove.")
    store, benchmarks = Store.open(settings), benchmarks or []
    run_ids = [find_run(store, given) for given in runs or ()]
    if unknown := set(benchmarks) - store.manifest().get("benchmarks", {}).keys():
        raise UsageError(f"The store has no benchmark {min(unknown)}. See `classmill bench list`.")
    names, classes, retired = _remove_sources(store, sources, settings) if sources else ([], 0, {})
    remove_results(store, "runs", run_ids)
    remove_results(store, "benchmarks", benchmarks)
    remove_results(store, "checks", benchmarks)
    for name in benchmarks:
        benchmark_journal(store, name).clear()
    if as_json:
        results = {"runs_removed": run_ids, "benchmarks_removed": benchmarks, "retired": retired}
        output.print_json({"removed": names, "classes_removed": classes, **results})
    else:
        lost = f": {output.count_of(classes, 'class', 'classes')}" if names else ""
        output.say(f"Removed {', '.join([*run_ids, *benchmarks, *names])}{lost}.")
        for name, ids in retired.items():
            output.say(f"Retired from {name}: {output.some(ids)}. Later bundles lack their code.")
        output.say(f"To free the space: {output.command_line('gc')}")


def _remove_sources(
    store: Store, sources: list[str], settings: Settings
) -> tuple[list[str], int, dict[str, list[str]]]:
    """Gives their names, the number of classes that went, and the problems that were retired."""
    from classmill.corpus.plan import find_stored
    from classmill.corpus.removal import remove_repositories
    from classmill.live.removal import retire_sources, sources_of_problems

    manifest, in_corpus, others = store.manifest(), {}, []
    for source in sources:
        try:
            in_corpus[source] = manifest["repositories"][find_stored(manifest, source, settings)]
        except UsageError:
            if (name := sources_of_problems(store).get(source.lower())) is None:
                raise
            others.append(name)
    # First, so that a kill leaves no problem to be shared whose source is gone.
    retired = retire_sources(store, [*others, *(one["name"] for one in in_corpus.values())])
    names, classes = remove_repositories(store, list(in_corpus), settings)
    return [*names, *others], classes, retired
