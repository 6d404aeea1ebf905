"""`classmill schedule`."""

import sys
from typing import Annotated, Any

from typer import Context, Option

from classmill.cli import flags, options, output
from classmill.cli.ui import end_cleanly_on_sigterm
from classmill.core.dates import parse_cutoff
from classmill.core.errors import UsageError
from classmill.core.settings import Settings
from classmill.store.store import Store


def schedule(
    settings: Annotated[flags.BuildSettings, flags.OPT_OUT],
    context: Context,
    cron: Annotated[
        str, Option(metavar="EXPR", help='When to refresh, in UTC, such as "0 3 * * 1".')
    ],
    updated_after: options.UpdatedAfterOption = None,
    discover: options.DiscoverOption = False,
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
    """Refresh the store on a schedule, until stopped. Runs never overlap."""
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
    if release is not None:
        _check_release(store, settings, release, choices)
    elif context.params["opt_out"] is not None or any(choices.values()):
        raise UsageError("Flags that choose a release's classes need --release PREFIX.")
    parameters = {
        "updated_after": cutoff.isoformat() if cutoff else None,
        "discover": discover,
        "release": release,
        "release_options": choices,
    }

    from classmill.flows.schedule import serve

    def announce(deployment: str, ui_url: str) -> None:
        if as_json:
            served = {"store": store.location, "deployment": deployment, "cron": expression}
            output.print_json({**served, "next_run": first_run, "ui": ui_url})
            return
        output.print_rows(
            ("Store", store.location),
            ("Deployment", deployment),
            ("Next run", f"{first_run:%Y-%m-%d %H:%M} UTC"),
            ("Prefect UI", ui_url),
        )
        sys.stdout.flush()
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
