"""The discover flow: run each of a search's queries on GitHub, and save what they found."""

from typing import Any

from prefect import State

from classmill.discovery.finder import Finder
from classmill.flows.jobs import JobRun, job_flow
from classmill.tasks.steps import step

run_query, save_search = step(Finder.run_query, "search {query}"), step(Finder.save_search)


@job_flow
def discover_flow(run: JobRun[Finder]) -> State[Any]:
    for domain, query in run.job.queries():
        run.do(run_query, domain, query)
    run.do(save_search)
    return run.conclude()
