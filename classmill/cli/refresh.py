"""`classmill refresh`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from classmill.cli import options
from classmill.cli.build import collect_garbage_rarely, finish_build
from classmill.core.dates import parse_cutoff
from classmill.core.settings import load_settings

if TYPE_CHECKING:
    pass


def refresh(
    updated_after: options.UpdatedAfterOption = None,
    discover: options.DiscoverOption = False,
    radon: options.RadonOption = False,
    workers: options.WorkersOption = None,
    dask: options.DaskOption = None,
    store: options.StoreOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Bring the stored repositories up to date. Only those that moved are fetched."""
    settings = load_settings(store=store, workers=workers, radon=radon or None, dask=dask)
    cutoff = parse_cutoff(updated_after)

    from classmill.cli.progress import repository_progress
    from classmill.flows import run

    collect_garbage_rarely()
    with repository_progress() as progress:
        summary = run.refresh(settings, cutoff, progress, discover)
    finish_build(summary, store, as_json)
