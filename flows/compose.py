"""The compose flow: take pairs through every gate, and store the benchmark."""

from contextlib import closing
from functools import partial
from typing import Any

from prefect import State

from classmill.composing.job import Composition
from classmill.core.threads import Fanned
from classmill.flows.jobs import JobRun, job_flow
from classmill.tasks.steps import step

label_domains = step(Composition.label_domains)
compose_pair = step(
    Composition.compose_pair,
    lambda parameters: f"compose {parameters['self'].title_of(parameters['pair'])}",
)
store_benchmark = step(Composition.store_benchmark)


@job_flow
def compose_flow(run: JobRun[Composition]) -> State[Any]:
    with closing(run.job) as composition:
        run.do(label_domains)
        compose = partial(run.do, compose_pair)
        for _ in (pairs := Fanned(compose, composition.next_pairs(), composition.concurrency)):
            pairs.add(composition.next_pairs())  # each rejection makes room for another
        run.do(store_benchmark)
    return run.conclude()
