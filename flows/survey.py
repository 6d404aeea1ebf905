"""The survey flow: choose candidates, and survey each repository."""

from contextlib import closing
from functools import partial
from typing import Any

from prefect import State

from classmill.core.threads import Fanned
from classmill.flows.jobs import JobRun, job_flow
from classmill.mining.projects.surveying import Surveying
from classmill.tasks.steps import step

choose_candidates = step(Surveying.choose_candidates)
survey_repository = step(Surveying.survey_repository, "survey {name}")


@job_flow
def survey_flow(run: JobRun[Surveying]) -> State[Any]:
    with closing(run.job) as job:
        run.do(choose_candidates)
        list(Fanned(partial(run.do, survey_repository), job.names, job.workers))
    return run.conclude()
