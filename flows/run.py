"""One build or refresh: the server, the lease and the parsers around its flow."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, Any, Protocol
from uuid import UUID

from classmill.core.errors import StoreError
from classmill.core.settings import Settings
from classmill.corpus.jobs import BuildOutcome, Job
from classmill.corpus.plan import Plan, plan_build, plan_refresh
from classmill.corpus.summary import BuildSummary, summarise
from classmill.flows.jobs import run_job
from classmill.flows.server import Server, console_log_silenced, prefect_server
from classmill.sources.lists import Entry
from classmill.store.leases import Lease
from classmill.store.store import Store

if TYPE_CHECKING:
    from classmill.flows.fanout import Finished


class Progress(Protocol):
    def start(self, total: int) -> None: ...

    def tell(self, text: str) -> None: ...

    def advance(self, outcome: BuildOutcome) -> None: ...


class FanOut(Protocol):
    def start_early(self, jobs: list[Job]) -> None: ...

    def run(self, jobs: list[Job]) -> Iterator["Finished"]: ...

    def close(self) -> None: ...


class Run:
    """The one parameter of the flows. Prefect records what it iterates over, and nothing else."""

    __slots__ = (
        "cutoff",
        "fan_out",
        "flow_run_id",
        "plan",
        "progress",
        "recorder",
        "store",
        "task_runs",
    )

    def __init__(
        self,
        store: Store,
        plan: Plan,
        fan_out: FanOut,
        cutoff: datetime | None,
        progress: Progress | None,
    ) -> None:
        from classmill.corpus.recorder import Recorder

        self.store = store
        self.plan = plan
        self.fan_out = fan_out
        self.cutoff = cutoff
        self.progress = progress
        self.recorder = Recorder(store)
        self.flow_run_id: UUID | None = None
        self.task_runs = 0
        if progress is not None:
            progress.start(len(plan.jobs) + len(plan.refused))
        for outcome in plan.refused:
            self.recorder.outcomes.append(outcome)
            if progress is not None:
                progress.advance(outcome)

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        yield "store", self.store.location
        yield "sources", len(self.plan.jobs)
        yield "updated_after", self.cutoff

    def __reduce__(self) -> tuple[Any, ...]:
        """Prefect sends a flow's parameters along with every task that goes to a cluster."""
        return dict, (list(self),)

    def settle(self, job: Job, outcome: BuildOutcome) -> None:
        self.recorder.add(job, outcome)
        self.recorder.commit_if_due()
        if self.progress is not None:
            self.progress.advance(outcome)

    def process(self, jobs: list[Job]) -> None:
        from classmill.store.packing import compact

        try:
            for finished in self.fan_out.run(jobs) if jobs else ():
                if finished is None:
                    self.recorder.commit_if_due()
                else:
                    self.task_runs += finished[2]
                    self.settle(*finished[:2])
        except BaseException:
            self.fan_out.close()
            with suppress(StoreError):  # the first fault is the one to report
                self.recorder.commit()
            time.sleep(0.2)  # for the stopped tasks to report their state
            raise
        self.recorder.commit()
        compact(self.store)

    def summary(self) -> BuildSummary:
        flow_run_id = str(self.flow_run_id) if self.flow_run_id else None
        manifest, outcomes = self.store.manifest(), self.recorder.outcomes
        return summarise(self.store.location, flow_run_id, manifest, outcomes, self.plan.damaged)


def open_run(
    stack: ExitStack,
    store: Store,
    settings: Settings,
    server: Server,
    cutoff: datetime | None,
    make_plan: Callable[[Settings], Plan],
    progress: Progress | None = None,
) -> Run:
    # A folder must mean the same on a cluster's workers, whatever their working folder.
    settings = replace(settings, store=store.location)
    store.commit(lambda _: None)  # a new store gets its manifest before any shard
    lease = stack.enter_context(Lease(store, None))
    plan = make_plan(settings)
    fan_out: FanOut
    if settings.dask:
        from classmill.flows.cluster import ClusterFanOut

        stack.enter_context(console_log_silenced())
        fan_out = ClusterFanOut(settings.dask, server.api_url, lease.key)
    else:
        from classmill.flows.fanout import LocalFanOut

        fan_out = LocalFanOut(store, settings.worker_count)
    stack.enter_context(closing(fan_out))
    return Run(store, plan, fan_out, cutoff, progress)


def build(
    entries: Sequence[Entry],
    settings: Settings,
    cutoff: datetime | None = None,
    progress: Progress | None = None,
) -> BuildSummary:
    store = Store.open(settings, create=True)
    store.manifest()  # a store that cannot be used is refused before a server starts
    with ExitStack() as stack:
        server = stack.enter_context(prefect_server())
        run = open_run(
            stack,
            store,
            settings,
            server,
            cutoff,
            lambda given: plan_build(store, entries, given, cutoff),
            progress,
        )
        run.fan_out.start_early(run.plan.jobs)
        from classmill.flows.build import build_flow

        return _execute(build_flow, run, server)


def refresh(
    settings: Settings,
    cutoff: datetime | None = None,
    progress: Progress | None = None,
    discover: bool = False,
) -> BuildSummary:
    store = Store.open(settings)
    store.manifest()
    with ExitStack() as stack:
        server = stack.enter_context(prefect_server())
        run = open_refresh(stack, store, settings, server, cutoff, discover, progress)
        from classmill.flows.refresh import refresh_flow

        return _execute(refresh_flow, run, server)


def open_refresh(
    stack: ExitStack,
    store: Store,
    settings: Settings,
    server: Server,
    cutoff: datetime | None,
    discover: bool,
    progress: Progress | None = None,
) -> Run:
    tell = progress.tell if progress else lambda _: None
    found, faults = _rerun_search(store, settings, tell) if discover else ([], [])

    def make_plan(given: Settings) -> Plan:
        plan = plan_refresh(store, given, cutoff, found)
        plan.refused += faults
        return plan

    return open_run(stack, store, settings, server, cutoff, make_plan, progress)


def _rerun_search(
    store: Store, settings: Settings, tell: Callable[[str], None]
) -> tuple[list[Entry], list[BuildOutcome]]:
    """What it finds, and its faults. A search that fails must not stop the refresh."""
    from classmill.discovery.client import GitHubError
    from classmill.discovery.finder import REJECTED_KEY, Finder, saved_search

    finder = Finder(saved_search(store, settings), store, settings, None, tell)
    try:
        counts = "kept {kept:,} and rejected {rejected:,}".format_map(run_job("discover", finder))
    except GitHubError as error:
        return [], [BuildOutcome("GitHub search", "failed", error=str(error))]
    tell(f"The search {counts}, which are in {store.location}/{REJECTED_KEY}")
    gaps = map("{query}: {error}".format_map, finder.findings.gaps)
    return finder.findings.kept, [
        BuildOutcome("GitHub search", "failed", error=gap) for gap in gaps
    ]


def _execute(flow: Any, run: Run, server: Server) -> BuildSummary:
    server.run_flow(flow, run)
    return run.summary()
