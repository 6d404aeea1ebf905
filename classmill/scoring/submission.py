"""Check what the user gave `eval`, before anything runs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from classmill.core.dates import optional_date
from classmill.core.errors import UsageError
from classmill.core.jsonfiles import read_records
from classmill.problems.benchmarks import Benchmark, absence_from
from classmill.problems.problem import Problem
from classmill.scoring.inspect_logs import is_log, read_log
from classmill.scoring.protocols import PROTOCOLS
from classmill.scoring.samples import Sample, in_our_words, labels_of, samples_of, tokens_of
from classmill.scoring.trials import TrialRunner, checked_seed, run_trials
from classmill.similarity.scorer import choose_metrics


class ScoringOptions:
    """How to score, whatever the answers are."""

    def __init__(
        self,
        protocol: str = "strict",
        cutoff: str | date | None = None,
        written_after: str | date | None = None,
        seed: int = 0,
        metrics: str | Iterable[str] | None = None,
        include_edited: bool = False,
        runner: TrialRunner = run_trials,
    ) -> None:
        self.runner = runner
        if protocol not in PROTOCOLS:
            raise UsageError(f"--protocol: {protocol!r} is not one of {', '.join(PROTOCOLS)}.")
        self.protocol, self.seed, self.include_edited = protocol, checked_seed(seed), include_edited
        self.cutoff = optional_date(cutoff, "--cutoff")
        self.written_after = optional_date(written_after, "--written-after")
        self.metrics = choose_metrics(metrics)


@dataclass(frozen=True)
class Submission:
    benchmark: Benchmark
    problems: list[Problem]  # those of it that count
    answers: dict[str, list[Sample]]
    labels: dict[str, Any]
    scoring: ScoringOptions
    is_incoder: bool  # the published harnesses read that model's replies in a way of their own
    tokens: dict[str, int]  # that the answers cost, if each says so
    passed_over: int = 0  # answers to problems that are retired, later, or not selected


def problems_after(benchmark: Benchmark, scoring: ScoringOptions) -> list[Problem]:
    if (moment := scoring.written_after) is None:
        return list(benchmark.problems)
    dated = [(one.provenance.new_since(scoring.include_edited), one) for one in benchmark.problems]
    if found := [problem for written, problem in dated if written and written >= moment]:
        return found
    raise UsageError(
        f"--written-after: no problem of {benchmark.name} is known to be as new as "
        f"{moment:%Y-%m-%d}. Problems get dates from a corpus built with --updated-after. "
        "--include-edited also takes classes that were only edited since."
    )


def make_submission(
    benchmark: Benchmark,
    samples: Path | Iterable[Mapping[str, Any]],
    scoring: ScoringOptions,
    model: str | None = None,
    strategy: str | None = None,
) -> Submission:
    if isinstance(samples, Path):
        records = [] if samples.suffix.lower() == ".eval" else read_records(samples, "entry")
        records = read_log(samples, benchmark) if not records or is_log(records) else records
        path, labels = str(samples), {"model": Path(samples.name.removesuffix(".gz")).stem}
    else:
        records = [(f"Sample {n}", dict(one)) for n, one in enumerate(samples, 1)]
        path, labels = "", {}
    records = list(in_our_words(records))
    wanted = [one for one in records if str(one[1].get("task_id")) not in benchmark.absent]
    if (passed_over := len(records) - len(wanted)) and not wanted:
        raise UsageError(
            f"Each answer is to a problem that {absence_from(benchmark.name)}. "
            "Name the edition that was answered, as NAME@N."
        )
    records = wanted
    answers = samples_of(records, {one.task_id for one in benchmark.problems}, benchmark.name)
    given = {"model": model, "strategy": strategy}
    labels |= labels_of(records) | {name: value for name, value in given.items() if value}
    problems = problems_after(benchmark, scoring)
    answers = {one.task_id: answers[one.task_id] for one in problems if one.task_id in answers}
    if not answers:
        raise UsageError("--written-after: there is no answer to a problem that is so new.")
    named = {"classeval": path, "classeval-pro": labels.get("model", "")}.get(scoring.protocol, "")
    return Submission(
        benchmark,
        problems,
        answers,
        labels,
        scoring,
        "incoder" in named,
        tokens_of(records, answers),
        passed_over,
    )
