"""The generate flow: ask for every sample, save them, and score them."""

from typing import Any

from prefect import State

from classmill.flows.jobs import JobRun, job_flow
from classmill.generation.job import Generation
from classmill.tasks.steps import step

# A task for each request would cost more than the request.
ask, save, score = step(Generation.ask), step(Generation.save), step(Generation.score)


@job_flow
def generate_flow(run: JobRun[Generation]) -> State[Any]:
    run.do(ask)
    run.do(save)
    run.do(score)
    return run.conclude()
