"""The refresh flow: ask every source for its head, then work on those that moved."""

from typing import Any

from prefect import State, flow

from classmill.flows.artifacts import begin, conclude
from classmill.flows.run import Run
from classmill.tasks.check import HeadCheck, check_heads


def refresh_steps(run: Run) -> State[Any]:
    begin(run)
    check = HeadCheck(run.plan.jobs, run.settle)
    check_heads(check)
    run.task_runs += 1
    run.process(check.moved)
    return conclude(run, "refresh")


@flow(name="classmill-refresh", validate_parameters=False, persist_result=False)
def refresh_flow(run: Any) -> State[Any]:
    return refresh_steps(run)
