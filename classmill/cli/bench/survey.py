"""`classmill bench survey`."""

from typing import Annotated

from typer import Argument, Exit

from classmill.cli import flags, options, output
from classmill.core.settings import Settings


def survey(
    settings: Annotated[flags.StoreSettings, flags.SANDBOX, flags.SANDBOXES, flags.SUITE_SECONDS],
    sources: Annotated[
        list[str] | None,
        Argument(metavar="[SOURCE]...", help="As for build, which adds a new one. Default: all."),
    ] = None,
    as_json: options.JsonOption = False,
) -> None:
    """Install each repository and run its tests, to see what mining it would give."""
    from classmill.cli.progress import status_line
    from classmill.flows.jobs import run_job
    from classmill.mining.projects.surveying import Surveying
    from classmill.store.store import Store

    names = _built(sources, settings) if sources else []
    with status_line("Surveying") as tell:
        job = Surveying(Store.open(settings), settings, names, tell)
        output.note_each(job.subjects.warnings)
        summary = run_job("survey", job)
    if as_json:
        output.print_json(summary)
    else:
        output.print_yield(summary["repository_yield"])
        output.say(output.suggestion("bench", "mine", "NAME", "--in-project", "--count", "20"))
    if len(names) < len(sources or ()):
        raise Exit(output.EXIT_INCOMPLETE)


def _built(sources: list[str], settings: Settings) -> list[str]:
    """Builds those that the store lacks, and gives all that it then has."""
    from classmill.cli.progress import repository_progress
    from classmill.corpus.plan import is_stored
    from classmill.flows import run
    from classmill.sources.lists import Entry
    from classmill.store.store import Store

    store = Store.open(settings, create=True)
    if new := [Entry(one, {}) for one in sources if not is_stored(store, one, settings)]:
        with repository_progress() as progress:
            failures = run.build(new, settings, progress=progress).failures
        output.note_each(f"Failed: {one['source']}: {one['error']}" for one in failures)
    if not (built := [one for one in sources if is_stored(store, one, settings)]):
        raise Exit(output.EXIT_FAILED)
    return built
