"""The mine flow: choose candidates, mine each repository that has one, and store the benchmark."""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any

from prefect import State
from prefect.settings import get_current_settings

from classmill.core.threads import Fanned
from classmill.flows.jobs import JobRun, job_flow
from classmill.making.decisions import Rejected
from classmill.mining.job import Mining
from classmill.mining.projects.job import ProjectMining
from classmill.tasks.steps import step

choose_candidates = step(Mining.choose_candidates)
mine_repository = step(Mining.mine_repository, "mine {name}")
store_benchmark = step(Mining.store_benchmark)


@job_flow
def mine_flow(run: JobRun[Mining]) -> State[Any]:
    with closing(run.job) as mining:
        run.do(choose_candidates)
        mine_repositories(run, mining)
        run.do(store_benchmark)
    return run.conclude()


def mine_repositories(run: JobRun[Any], mining: Mining) -> None:
    if isinstance(mining, ProjectMining) and mining.cluster:
        _mine_on_cluster(run, mining)
    else:
        _until_enough(mining, partial(run.do_on, mining, mine_repository), mining.workers)


def _until_enough(mining: Mining, mine: Callable[[str], None], at_once: int) -> None:
    repositories = Fanned(mine, mining.next_repositories(), at_once)
    for _ in repositories:  # each rejection makes room for another candidate
        repositories.add(mining.next_repositories())


def _mine_on_cluster(run: JobRun[Any], mining: ProjectMining) -> None:
    from classmill.flows.cluster import Cluster
    from classmill.tasks.project import ShippedWork, mine_project_here

    def mine(name: str) -> None:
        from distributed import KilledWorker

        work = mining.work_on(name)
        future = cluster.runner.submit(mine_project_here, {"shipped": ShippedWork(work)})
        try:
            decisions = future.wrapped_future.result().result()
            run.task_runs += 1
        except KilledWorker:
            why = "each Dask worker that tried its repository died"
            died = Rejected("error", why, is_final=False)
            decisions = {row["class_id"]: died for row in work.subject.rows}
        mining.accept(name, decisions.items())

    with closing(Cluster(mining.cluster, str(get_current_settings().api.url))) as cluster:
        cluster.check_workers()
        _until_enough(mining, mine, sum(cluster.client.nthreads().values()))
