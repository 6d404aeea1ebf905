"""The release flow: screen, write, gate and seal."""

from collections.abc import Callable
from contextlib import closing
from typing import Any

from prefect import State
from prefect.states import Completed, Failed

from classmill.core.markdown import as_code, markdown_table
from classmill.core.settings import Settings
from classmill.extract.pool import ParserPool
from classmill.flows.artifacts import gate_failures
from classmill.flows.jobs import JobRun, job_flow, run_job
from classmill.flows.server import GATE_FAILED
from classmill.flows.watching import report
from classmill.release.cut import Cut
from classmill.release.options import ReleaseOptions
from classmill.release.sealing import staging
from classmill.store.releases import require_free_name
from classmill.store.store import Store
from classmill.tasks.steps import step

screen, write, gate, seal = step(Cut.screen), step(Cut.write), step(Cut.gate), step(Cut.seal)


@job_flow
def release_flow(run: JobRun[Cut]) -> State[Any]:
    run.do(screen)
    run.do(write)
    run.do(gate)
    if not run.job.verdict.failures:
        run.do(seal)
    summary = run.job.summary()
    report(_markdown(summary), key="classmill-release-gate", description=f"The gate of {run.name}")
    if summary["passed"]:
        return Completed(message=f"{summary['classes']} classes in {summary['path']}")
    return Failed(name=GATE_FAILED, message=f"{len(summary['failures'])} checks failed")


def _markdown(summary: dict[str, Any]) -> str:
    failures = summary["failures"]
    outcome = f"failed {len(failures)} of" if failures else "passed all"
    counts = {"chosen": summary["chosen"], **summary["dropped"], "kept": summary["classes"]}
    parts = [
        f"{as_code(summary['release'])} {outcome} {summary['checks']} checks.",
        markdown_table(["", "Classes"], counts.items()),
    ]
    return "\n\n".join([*parts, *gate_failures(failures)])


def release(
    settings: Settings, options: ReleaseOptions, tell: Callable[[str], None]
) -> dict[str, Any]:
    store = Store.open(settings)
    require_free_name(store, options.name)
    with staging(store) as folder, closing(ParserPool(settings.worker_count)) as pool:
        return run_job("release", Cut(store, settings, options, folder, pool, tell))
