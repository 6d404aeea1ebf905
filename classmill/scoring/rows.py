"""Turn what a problem's programs did into rows of a run's tables."""

from classmill.bench.code import class_source
from classmill.bench.files import Problem
from classmill.scoring.dependencies import Dependencies
from classmill.scoring.execution import Execution
from classmill.scoring.failures import failure_of
from classmill.scoring.protocols import outcomes_of
from classmill.scoring.running import Tried, is_left_out
from classmill.similarity.scorer import Scorer
from classmill.store.result_schema import RUN_TABLES
from classmill.store.results import Row


class RunRows:
    def __init__(self, run_id: str, scorer: Scorer) -> None:
        self._run_id, self._scorer = run_id, scorer
        self.tables: dict[str, list[Row]] = {name: [] for name in RUN_TABLES}

    def add_problem(self, problem: Problem, status: str, **values: object) -> None:
        known = {"class_name": problem.class_name, "solution_code": problem.solution_code}
        key = {"run_id": self._run_id, "task_id": problem.task_id}
        self.tables["run_problems"].append({**key, **known, "status": status, **values})

    def add(self, tried: Tried) -> None:
        """Its first code is the empty skeleton, and the rest are the answers."""
        judged, (stub, *codes) = tried.trial.judged, tried.trial.codes
        problem = judged.problem
        if is_left_out(tried):
            status = "setup_fault" if tried.setup_fault else "reference_fails"
            self.add_problem(problem, status, fault=tried.setup_fault or tried.reference_fault)
            return
        dependencies = Dependencies(problem, judged.methods)
        reference = class_source(problem.solution_code, problem.class_name)
        scores: dict[str, Row] = {}
        for code in dict.fromkeys([stub, *codes]):
            scores[code] = self._scorer.scores(reference, class_source(code, problem.class_name))
            scores[code]["test_pass_rate"] = _pass_rate(tried.executions[code], tried.reference)
        in_reference = dependencies.found_in(problem.solution_code)
        self.add_problem(
            problem,
            "scored",
            fault=tried.reference_fault,
            dep_f_total=dependencies.totals[0],
            dep_m_total=dependencies.totals[1],
            reference_dep_f_found=in_reference[0],
            reference_dep_m_found=in_reference[1],
            **{f"skeleton_{name}": value for name, value in scores[stub].items()},
        )
        for number, code in enumerate(codes):
            key = {"run_id": self._run_id, "task_id": problem.task_id, "sample": number}
            fields, methods = dependencies.found_in(code)
            found = {"code": code, "dep_f_found": fields, "dep_m_found": methods}
            judgement = self._add_verdicts(tried, code, key)
            self.tables["sample_results"].append(key | found | scores[code] | judgement)

    def _add_verdicts(self, tried: Tried, code: str, key: Row) -> Row:
        judged, execution = tried.trial.judged, tried.executions[code]
        verdicts, not_passed = set(), []
        for spelled, name in judged.test_classes.items():
            if (run := execution.get(name)) is None:
                continue
            verdicts.add(verdict := judged.verdict(run, tried.reference[name]))
            own = key | {"test_class": spelled}
            self.tables["verdicts"].append(own | {"verdict": verdict, "ending": run["ending"]})
            for test, outcome in outcomes_of(run, tried.reference[name]).items():
                self.tables["test_results"].append({**own, "test": test, **outcome})
                not_passed += [outcome] * (outcome["outcome"] != "passed")
        row: Row = {
            "passed": verdicts == {"success"},
            "partly_passed": verdicts.isdisjoint(("fail", "error")),
        }
        if not row["passed"]:
            failure = failure_of(judged, code, execution.values(), not_passed)
            row["failure_kind"], row["message"] = failure
        return row


def _pass_rate(execution: Execution, reference: Execution) -> float | None:
    outcomes = [
        one["outcome"]
        for name, run in execution.items()
        for one in outcomes_of(run, reference[name]).values()
    ]
    return outcomes.count("passed") / len(outcomes) if outcomes else None
