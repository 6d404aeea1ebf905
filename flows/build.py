"""The build flow: fetch, parse, measure and store each source."""

from typing import Any

from prefect import State, flow

from classmill.flows.artifacts import begin, conclude


@flow(name="classmill-build", validate_parameters=False, persist_result=False)
def build_flow(run: Any) -> State[Any]:
    begin(run)
    run.process(run.plan.jobs)
    return conclude(run, "build")
