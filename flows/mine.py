"""The mine flow: choose candidates, mine each repository that has one, and store the benchmark."""

from contextlib import closing
from typing import Any

from prefect import State

from classmill.core.threads import Fanned
from classmill.flows.jobs import JobRun, job_flow
from classmill.mining.job import Mining
from classmill.tasks.steps import step

choose_candidates = step(Mining.choose_candidates)
mine_repository = step(Mining.mine_repository, "mine {name}")
store_benchmark = step(Mining.store_benchmark)


@job_flow
def mine_flow(run: JobRun[Mining]) -> State[Any]:
    with closing(run.job) as mining:
        run.do(choose_candidates)
        wanted = mining.next_repositories()
        repositories = Fanned(lambda name: run.do(mine_repository, name), wanted, mining.workers)
        for _ in repositories:  # each rejection makes room for another candidate
            repositories.add(mining.next_repositories())
        run.do(store_benchmark)
    return run.conclude()
