"""The update flow: refresh the corpus, mine what is new, gate the edition, and score models."""

from dataclasses import asdict
from functools import partial
from typing import Any

from prefect import State
from prefect.states import Completed, Failed

from classmill.core.markdown import as_code, markdown_table
from classmill.corpus.jobs import BuildOutcome, Progress
from classmill.flows.artifacts import gate_failures
from classmill.flows.jobs import JobRun, job_flow
from classmill.flows.refresh import refresh_steps
from classmill.flows.run import open_run
from classmill.flows.server import GATE_FAILED, INCOMPLETE
from classmill.flows.watching import report
from classmill.live.steps import Candidates, Chosen, Gated, Rechecked
from classmill.live.update import Update
from classmill.live.wording import outcome_of, score_of
from classmill.making.steps import meaning_of
from classmill.store.results import Row
from classmill.tasks.steps import step

choose_repositories = step(Update.choose_repositories)
prove_earlier_problems = step(Update.prove_earlier_problems)
choose_candidates = step(Update.choose_candidates)
gate, add_edition = step(Update.gate), step(Update.add_edition)
score = step(Update.score, "score {model.name}")


class _Told(Progress):
    def __init__(self, update: Update) -> None:
        self._tell = update.tell

    def advance(self, outcome: BuildOutcome) -> None:
        if outcome.action not in ("unchanged", "not_updated"):
            self._tell(f"{outcome.name}: {outcome.action}")


@job_flow
def update_flow(run: JobRun[Update]) -> State[Any]:
    update = run.job
    update.begin()
    update.tell("refreshing the corpus")
    with open_run(update.settings, update.cutoff, _Told(update)) as (refresh, _):
        refresh_steps(refresh)
        refreshed = asdict(refresh.summary())
    run.task_runs += refresh.task_runs
    chosen: Chosen = run.do(choose_repositories)
    rechecked: Rechecked = run.do(prove_earlier_problems, chosen)
    candidates: Candidates = run.do(choose_candidates, chosen)
    gated: Gated | None = None
    if candidates.mining:
        from classmill.flows.mine import mine_repositories

        mine_repositories(run, candidates.mining)
        gated = run.do(gate, chosen, candidates.mining, candidates.screen)
        run.do(add_edition, chosen, gated)
    models = update.models if gated is None or gated.may_be_stored else []
    scores = [one for model, cutoff in models if (one := run.do(score, model, cutoff).summary)]
    update.finish(refreshed, chosen, rechecked, candidates.mining, gated, scores)
    return _conclude(update.summary())


def _conclude(summary: Row) -> State[Any]:
    name, message = summary["benchmark"], outcome_of(summary)
    report(_funnel(summary), key="classmill-update-funnel", description=f"The funnel of {name}")
    if scores := summary["scores"]:
        rows = ([as_code(one["model"]), as_code(score_of(one))] for one in scores)
        table = markdown_table(["Model", "Score"], rows)
        report(table, key="classmill-update-scores", description=f"The scores on {name}")
    if not summary["gate"]["passed"]:
        return Failed(name=GATE_FAILED, message=message)
    if summary["waiting"] or any(one.get("waiting") for one in scores):
        return Completed(name="Waiting", message="Its requests are in batch files")
    if summary["complete"]:
        return Completed(message=message)
    return Failed(name=INCOMPLETE, message=message)


def _funnel(summary: Row) -> str:
    parts = [f"{as_code(summary['benchmark'])}: {outcome_of(summary)}."]
    steps = [one for n, one in enumerate(summary["funnel"]) if one["removed"] or not n]
    if steps:
        meaning = partial(meaning_of, settings=summary["settings"])
        rows = (
            [s["step"], as_code(meaning(s["step"])), s["removed"], s["remaining"]] for s in steps
        )
        parts.append(markdown_table(["Step", "Meaning", "Removed", "Left"], rows))
    if retired := summary["retired"]:
        reasons = (map(as_code, one.values()) for one in retired)
        parts.append(markdown_table(["Retired", "Reason"], reasons))
    parts += gate_failures(summary["gate"]["failures"])
    return "\n\n".join([*parts, *map(as_code, summary["warnings"])])
