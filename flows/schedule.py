"""Serve the refresh, or the update of a benchmark, as a Prefect deployment."""

import asyncio
import hashlib
import multiprocessing
import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import httpx
from prefect import State, flow, get_run_logger
from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
from prefect.runner import Runner
from prefect.runtime import flow_run
from prefect.schedules import Cron, Schedule
from prefect.states import Failed
from prefect.types.entrypoint import EntrypointType

from classmill.core.dates import parse_cutoff
from classmill.core.errors import ClassmillError
from classmill.core.guards import Guard
from classmill.core.settings import Settings, load_settings
from classmill.flows.cron import wrong_cron
from classmill.flows.jobs import JobRun
from classmill.flows.lost_runs import RunRecord
from classmill.flows.refresh import refresh_steps
from classmill.flows.run import open_run
from classmill.flows.server import GATE_FAILED, Server, console_log_silenced, prefect_server
from classmill.store.releases import scheduled_name
from classmill.store.store import Store

_POLL_SECONDS = 5


@contextmanager
def _ending_with_the_schedule() -> Iterator[None]:
    """Prefect starts a process for each run, and would leave it going if the schedule is killed."""
    with console_log_silenced(), ExitStack() as stack:
        if schedule := multiprocessing.parent_process():
            record = RunRecord(stack.enter_context(prefect_server()), str(flow_run.id))
            stack.callback(record.close)
            stack.callback(Guard("kill", "-9", str(os.getpid()), lifeline=schedule.sentinel).close)
        yield


@flow(name="classmill-scheduled-refresh", persist_result=False)
def scheduled_refresh(
    store: str,
    updated_after: str | None = None,
    discover: bool = False,
    release: str | None = None,
    release_options: dict[str, Any] | None = None,
) -> State[Any]:
    """Bring the stored repositories up to date, and then cut a release if one is named."""
    try:
        with _ending_with_the_schedule():
            settings, cutoff = load_settings(store=store), parse_cutoff(updated_after)
            with open_run(settings, cutoff, discover=discover) as (run, _):
                state = refresh_steps(run)
            # A source that failed has kept its classes, so it is no reason to hold a release back.
            if release and not _cut_release(release, settings, release_options or {}):
                return Failed(name=GATE_FAILED, message=f"{state.message}; the gate failed")
            return state
    except ClassmillError as error:
        return Failed(message=str(error))


@flow(name="classmill-scheduled-update", persist_result=False)
def scheduled_update(
    store: str,
    update: dict[str, Any],
    updated_after: str | None = None,
    discover: bool = False,
    release: str | None = None,
    release_options: dict[str, Any] | None = None,
) -> State[Any]:
    """Add an edition to a benchmark. A release comes after it, and so leaves its classes out."""
    from classmill.flows.scoring import trial_runner
    from classmill.flows.update import update_flow
    from classmill.live.options import UpdateOptions
    from classmill.live.update import Update

    try:
        with _ending_with_the_schedule():
            settings, cutoff = load_settings(store=store), parse_cutoff(updated_after)
            if discover or cutoff:  # an update's own refresh knows of neither
                with open_run(settings, cutoff, discover=discover) as (run, _):
                    refresh_steps(run)
            runner = trial_runner(settings.dask, opened := Store.open(settings), settings)
            job = Update(opened, settings, UpdateOptions(**update), runner, get_run_logger().debug)
            with closing(job):
                state: State[Any] = update_flow.fn(JobRun("update", job))
            if release and not _cut_release(release, settings, release_options or {}):
                return Failed(
                    name=GATE_FAILED, message=f"{state.message}; the release's gate failed"
                )
            return state
    except ClassmillError as error:
        return Failed(message=str(error))


def _cut_release(prefix: str, settings: Settings, choices: dict[str, Any]) -> bool:
    from classmill.flows.release import release
    from classmill.release.options import ReleaseOptions

    options = ReleaseOptions(scheduled_name(prefix), settings, **choices)
    return bool(release(settings, options, get_run_logger().debug)["passed"])


def deployment_name(location: str) -> str:
    """One for each store, so that serving a store twice still gives one run at a time."""
    label = re.sub(r"[^a-z0-9]+", "-", location.rpartition("/")[2].lower()).strip("-")[:40]
    return f"{label or 'store'}-{hashlib.sha256(os.fsencode(location)).hexdigest()[:8]}"


def serve(
    store: Store,
    settings: Settings,
    cron: str,
    parameters: dict[str, Any],
    announce: Callable[[str, Server], None],
) -> None:
    try:
        timetable = Cron(cron, timezone="UTC")
    except ValueError:
        raise wrong_cron(cron, "Prefect cannot read it") from None
    # Each run inherits its settings this way. As parameters, keys would be stored on the server.
    os.environ.update(replace(settings, store=store.location).as_environment())
    parameters = {"store": store.location, **parameters}
    name = deployment_name(store.location)
    served: Any = scheduled_refresh
    if update := parameters.get("update"):
        name, served = f"{name}-{update['name']}", scheduled_update
    with prefect_server(prefer_usual_port=True) as server, server.connected():
        on_ready = partial(announce, f"{served.name}/{name}", server)
        if server.secret:  # in a run's process, the environment overrides the settings
            os.environ["PREFECT_API_AUTH_STRING"] = server.secret
        try:
            asyncio.run(_serve(served, name, timetable, parameters, on_ready))
        except* (httpx.HTTPError, OSError, RuntimeError) as errors:
            raise ClassmillError(
                f"Lost the Prefect server at {server.ui_url} ({errors.exceptions[0]}). "
                "Start the schedule again once it answers."
            ) from None


async def _serve(
    served: Any,
    name: str,
    timetable: Schedule,
    parameters: dict[str, Any],
    on_ready: Callable[[], None],
) -> None:
    # The server lets one run go at a time and cancels any that falls due meanwhile. The runner
    # needs a second slot to offer it that run; otherwise missed runs would queue without end.
    runner = Runner(name=name, query_seconds=_POLL_SECONDS, prefetch_seconds=0, limit=2)
    await runner.aadd_flow(
        served,
        name=name,
        schedule=timetable,
        parameters=parameters,
        entrypoint_type=EntrypointType.MODULE_PATH,
        concurrency_limit=ConcurrencyLimitConfig(
            limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW
        ),
    )
    on_ready()
    await runner.start()
