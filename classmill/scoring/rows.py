"""Turn what a problem's programs did into rows of a run's tables."""

from collections.abc import Sequence

from classmill.harness.outcomes import Execution
from classmill.problems.code import class_source
from classmill.problems.measures import measures_of
from classmill.problems.problem import Problem, Provenance
from classmill.scoring.answers import MARKS
from classmill.scoring.dependencies import Dependencies
from classmill.scoring.failures import failure_of
from classmill.scoring.paper import paper_counts
from classmill.scoring.protocols import Strict, Unfiltered, outcomes_of
from classmill.scoring.submission import ScoringOptions, Submission
from classmill.scoring.trials import Trial
from classmill.similarity.scorer import Scorer
from classmill.store.result_schema import RUN_TABLES
from classmill.store.results import Row

# The rows of `verdicts` and of `test_results` for one program, and its part of `sample_results`.
_Rows = tuple[list[Row], list[Row], Row]


class RunRows:
    def __init__(self, run_id: str, submission: Submission, scorer: Scorer) -> None:
        self._run_id, self._submission, self._scorer = run_id, submission, scorer
        self.tables: dict[str, list[Row]] = {name: [] for name in RUN_TABLES}

    def add_problem(self, problem: Problem, status: str, **values: object) -> None:
        self.tables["run_problems"].append(
            {
                "run_id": self._run_id,
                "task_id": problem.task_id,
                "class_name": problem.class_name,
                "solution_code": problem.solution_code,
                "status": status,
                "period": period_of(self._submission.scoring, problem.provenance),
                "first_seen_at": problem.provenance.first_seen_at,
                "written_after": problem.provenance.written_after,
                "new_after": problem.provenance.new_after,
                "repository_name": problem.provenance.repository_name,
                "is_specified": problem.is_specified,
                **measures_of(problem),
                **values,
            }
        )

    def add_kept(self, problem: Problem, kept: dict[str, list[Row]]) -> None:
        """An earlier run's rows, by table. Its problem's dates and period are given anew."""
        (own,), anew = kept["run_problems"], self.tables["run_problems"]
        self.add_problem(problem, "scored")
        anew[-1] = own | anew[-1]
        for name in kept.keys() - {"run_problems"}:
            self.tables[name] += [row | {"run_id": self._run_id} for row in kept[name]]

    def add(self, trial: Trial) -> None:
        if trial.is_left_out:
            status = "setup_fault" if trial.setup_fault else "reference_fails"
            fault = trial.setup_fault or trial.reference_fault
            self.add_problem(trial.protocol.problem, status, fault=fault)
        else:
            self.add_scores(trial.protocol, trial.codes, trial)

    def add_scores(self, protocol: Strict, all_codes: Sequence[str], trial: Trial | None) -> None:
        """The first code is the empty skeleton, and the rest are the answers."""
        problem, (stub, *codes) = protocol.problem, all_codes
        dependencies = Dependencies(problem, protocol.methods)
        reference = class_source(problem.solution_code, problem.class_name)
        rows_by_code: dict[str, _Rows] = {}
        for code in dict.fromkeys(all_codes):
            verdicts, tests, row = (
                rows_of(trial, code, trial.executions[code]) if trial else ([], [], {})
            )
            row |= self._scorer.scores(reference, class_source(code, problem.class_name))
            row["dep_f_found"], row["dep_m_found"] = dependencies.found_in(code)
            rows_by_code[code] = verdicts, tests, row
        in_reference = dependencies.found_in(problem.solution_code)
        self.add_problem(
            problem,
            "scored",
            fault=trial and trial.reference_fault,
            dep_f_total=dependencies.totals[0],
            dep_m_total=dependencies.totals[1],
            reference_dep_f_found=in_reference[0],
            reference_dep_m_found=in_reference[1],
            **{f"skeleton_{name}": value for name, value in rows_by_code[stub][2].items()},
        )
        for answer, code in zip(self._submission.answers[problem.task_id], codes, strict=True):
            key = {"run_id": self._run_id, "task_id": problem.task_id, "sample": answer.sample}
            verdicts, tests, row = rows_by_code[code]
            self.tables["verdicts"] += [key | one for one in verdicts]
            self.tables["test_results"] += [key | one for one in tests]
            own = {"code": code, **{mark: getattr(answer, mark) for mark in MARKS}}
            self.tables["sample_results"].append(key | row | own)


def period_of(scoring: ScoringOptions, dates: Provenance) -> str | None:
    if (cutoff := scoring.cutoff) is None:
        return None
    if (since := dates.new_since(scoring.include_edited)) and since >= cutoff:
        return "after"
    if dates.written_after and dates.written_after >= cutoff:
        return "edited"
    return "before" if dates.first_seen_at and dates.first_seen_at <= cutoff else "unknown"


def rows_of(trial: Trial, code: str, execution: Execution) -> _Rows:
    protocol = trial.protocol
    verdicts: list[Row] = []
    tests: list[Row] = []
    not_passed = []
    for spelled, name in trial.harness.groups.items():
        if (run := execution.get(name)) is not None:
            verdict = protocol.verdict(run, trial.reference[name])
            verdicts.append({"test_class": spelled, "verdict": verdict, "ending": run["ending"]})
            for test_id, outcome in outcomes_of(run, trial.reference[name]).items():
                test = test_id.removeprefix(f"{name}.")
                tests.append({"test_class": spelled, "test": test, **outcome})
                if outcome["outcome"] != "passed":
                    not_passed.append(outcome)
    found = {one["verdict"] for one in verdicts}
    row: Row = {
        "passed": found == {"success"},
        "partly_passed": found.isdisjoint(("fail", "error")),
        "test_pass_rate": (len(tests) - len(not_passed)) / len(tests) if tests else None,
    }
    if not row["passed"]:
        row["failure_kind"], row["message"] = failure_of(
            protocol, code, execution.values(), not_passed
        )
    if isinstance(protocol, Unfiltered):
        row |= paper_counts(protocol.problem, execution)
    return verdicts, tests, row
