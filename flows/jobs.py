"""Run a job of the library in its flow, with the server around it."""

import json
from collections.abc import Callable, Iterator
from contextlib import closing
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

from classmill.core.markdown import as_code, markdown_table
from classmill.flows.server import INCOMPLETE, prefect_server
from classmill.flows.watching import report, run_flow

if TYPE_CHECKING:
    from prefect import State


class FlowJob(Protocol):
    name: str

    def description(self) -> dict[str, Any]: ...

    def summary(self) -> dict[str, Any]: ...

    def close(self) -> None: ...


_Job = TypeVar("_Job", bound=FlowJob)


class JobRun(Generic[_Job]):
    """A flow's one parameter. Prefect records what it iterates over, and nothing else."""

    __slots__ = ("flow_run_id", "job", "kind", "name", "task_runs")

    def __init__(self, kind: str, job: _Job) -> None:
        self.kind, self.job, self.name = kind, job, job.name
        self.flow_run_id: str | None = None
        self.task_runs = 0

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        yield from json.loads(json.dumps(self.job.description(), default=str)).items()

    def __reduce__(self) -> tuple[Any, ...]:
        """Prefect sends a flow's parameters along with every task that goes to a cluster."""
        return dict, (list(self),)

    def do(self, task: Callable[..., Any], *arguments: Any) -> Any:
        return self.do_on(self.job, task, *arguments)

    def do_on(self, job: object, task: Callable[..., Any], *arguments: Any) -> Any:
        """Gives a step's result on that job. It is counted, so the server stays until it has it."""
        from prefect.runtime import flow_run

        self.flow_run_id = flow_run.id
        try:
            return task(job, *arguments).result()  # a step returns its state, for the message
        finally:
            self.task_runs += 1

    def conclude(self) -> "State[Any]":
        from prefect.states import Completed, Failed

        summary = self.job.summary()
        rows = [(k, as_code(v)) for k, v in summary.items() if isinstance(v, int | float | str)]
        table = markdown_table(["", as_code(self.name)], rows)
        report(table, key=f"classmill-{self.kind}")
        if summary["complete"]:
            return Completed()
        if summary.get("waiting"):
            return Completed(name="Waiting", message="Its requests are in batch files")
        return Failed(name=INCOMPLETE, message="It made less than was asked for")


def job_flow(steps: Callable[[JobRun[_Job]], "State[Any]"]) -> Any:
    from prefect import flow

    kind = steps.__name__.removesuffix("_flow")
    names = {"name": f"classmill-{kind}", "flow_run_name": f"{kind} {{run.name}}"}
    return flow(steps, **names, validate_parameters=False, persist_result=False)  # type: ignore[call-overload]


def run_job(
    kind: str, job: FlowJob, meanwhile: Callable[[], None] = lambda: None
) -> dict[str, Any]:
    """Gives the job's summary. Its flow is imported only now, while the server starts."""
    run = JobRun(kind, job)
    with closing(job), prefect_server() as server:
        run_flow(server, resolve_name(f"classmill.flows.{kind}:{kind}_flow"), run, meanwhile)
    return {**job.summary(), "flow_run_id": run.flow_run_id}
