"""`classmill refresh`."""

from functools import partial

from classmill.cli import flags, options
from classmill.cli.build import run_and_report
from classmill.core.dates import parse_cutoff


def refresh(
    settings: flags.BuildSettings,
    updated_after: options.UpdatedAfterOption = None,
    discover: options.DiscoverOption = False,
    as_json: options.JsonOption = False,
) -> None:
    """Bring the stored repositories up to date. Only those that moved are fetched."""
    from classmill.flows import run

    cutoff = parse_cutoff(updated_after)
    run_and_report(partial(run.refresh, settings, cutoff, discover=discover), as_json)
