"""`classmill schedule`."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option

from classmill.cli import flags, options, output
from classmill.cli.ui import end_cleanly_on_sigterm, say_how_to_sign_in
from classmill.core.dates import parse_cutoff
from classmill.core.errors import UsageError
from classmill.core.settings import Settings
from classmill.store.store import Store

if TYPE_CHECKING:
    from classmill.flows.server import Server


def schedule(
    settings: Annotated[flags.UpdatingSettings, flags.RADON, flags.PARSERS, flags.DASK],
    context: Context,
    cron: Annotated[
        str, Option(metavar="EXPR", help='When to refresh, in UTC, such as "0 3 * * 1".')
    ],
    updated_after: options.UpdatedAfterOption = None,
    discover: options.DiscoverOption = False,
    bench: Annotated[
        str | None, Option(metavar="NAME", help="Each time, run `bench update` on this benchmark.")
    ] = None,
    count: options.EditionCountOption = None,
    per_repository: options.EditionShareOption = None,
    models: options.ModelsOption = None,
    cutoffs: options.CutoffsOption = None,
    max_tokens: options.MaxTokensOption = None,
    max_total_tokens: options.BudgetOption = None,
    release: Annotated[
        str | None,
        Option(metavar="PREFIX", help="After each refresh, cut the release PREFIX-DATE-TIME."),
    ] = None,
    where: options.WhereOption = None,
    written_after: options.WrittenAfterOption = None,
    include_edited: options.IncludeEditedOption = False,
    allow_licenses: options.AllowLicenseOption = None,
    exclude_benchmarks: options.ExcludeBenchmarkOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Refresh the store, or update a benchmark, on a schedule. Runs never overlap."""
    from classmill.flows.cron import parse_cron

    expression, first_run = parse_cron(cron)
    cutoff = parse_cutoff(updated_after)
    store = Store.open(settings)
    store.manifest()
    if discover:
        from classmill.discovery.finder import saved_search

        saved_search(store, settings)
    choices = {
        "where": where,
        "written_after": written_after,
        "include_edited": include_edited,
        "allow_licenses": allow_licenses or [],
        "exclude_benchmarks": [str(path.resolve()) for path in exclude_benchmarks or ()],
    }
    has_terms = context.params["opt_out"] is not None or allow_licenses
    if release is not None:
        _check_release(store, settings, release, choices)
    elif any((choices | {"allow_licenses": has_terms and bench is None}).values()):
        raise UsageError("Flags that choose a release's classes need --release PREFIX.")
    update = {"count": count, "per_repository": per_repository}
    update |= {"max_tokens": max_tokens, "max_total_tokens": max_total_tokens}
    lists = {"models": models or [], "cutoffs": cutoffs or []}
    if bench is None and any([*update.values(), *lists.values()]):
        raise UsageError("Flags for an edition and its models need --bench NAME.")
    parameters: dict[str, Any] = {
        "updated_after": cutoff.isoformat() if cutoff else None,
        "discover": discover,
        "release": release,
        "release_options": choices,
    }
    if bench is not None:
        asked = {"name": bench, "allow_licenses": allow_licenses or [], **update, **lists}
        parameters["update"] = _checked_update(store, settings, asked)

    from classmill.flows.schedule import serve

    def announce(deployment: str, server: "Server") -> None:
        if as_json:
            served = {"store": store.location, "deployment": deployment, "cron": expression}
            output.print_json({**served, "next_run": first_run, "ui": server.ui_url})
            return
        output.print_rows(
            ("Store", store.location),
            ("Deployment", deployment),
            ("Next run", f"{first_run:%Y-%m-%d %H:%M} UTC"),
            ("Prefect UI", server.ui_url),
        )
        sys.stdout.flush()
        say_how_to_sign_in(server)
        output.note("Press Ctrl-C to stop.")

    end_cleanly_on_sigterm()  # Prefect takes the signal over only after the announcement
    serve(store, settings, expression, parameters, announce)


def _check_release(store: Store, settings: Settings, prefix: str, choices: dict[str, Any]) -> None:
    """A mistake is named now, and not at three in the morning."""
    from classmill.release.options import ReleaseOptions
    from classmill.release.screening import select_classes
    from classmill.store.query import connect
    from classmill.store.releases import check_name, scheduled_name

    check_name(scheduled_name(prefix))
    select_classes(connect(store), ReleaseOptions(prefix, settings, **choices))


def _checked_update(store: Store, settings: Settings, asked: dict[str, Any]) -> dict[str, Any]:
    from classmill.environments.environment import open_environment
    from classmill.live.options import UpdateOptions
    from classmill.live.update import Update
    from classmill.scoring.trials import run_trials
    from classmill.sources.spec import redact

    if any(redact(one) != one or "?" in one for one in asked["models"]):
        raise UsageError(
            "--model: Prefect would store this address, with any key in it. Put it into "
            "--base-url, or the key into a variable, as NAME@URL#VARIABLE."
        )
    Update(store, settings, UpdateOptions(**asked), run_trials, output.note).close()
    open_environment(settings)
    return asked
