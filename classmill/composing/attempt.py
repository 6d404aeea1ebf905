"""Take one pair through every step. The first that it fails rejects it."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from classmill.answers.replies.parts import json_objects
from classmill.answers.replies.tests import test_classes_in, test_code_in, tests_of
from classmill.composing.forms import FusedSkeleton, fusion_fault, needless_mock
from classmill.composing.options import Roles
from classmill.composing.pairs import Pair
from classmill.core.markdown import fenced
from classmill.environments.environment import Environments
from classmill.harness.base import Reach
from classmill.llm import models
from classmill.llm.asker import Asker
from classmill.llm.budget import NotAskedError, all_of
from classmill.llm.prompting import Prompts
from classmill.problems.benchmarks import UNFINISHED
from classmill.problems.code import lines_of, tree_of
from classmill.problems.measures import class_row
from classmill.problems.problem import Anatomy, InModule, Parent, Problem, Proof, Provenance, Recipe
from classmill.proving.proof import Prover, skeleton_passes
from classmill.proving.rejection import RejectedError
from classmill.proving.strength import reached_by, strength_of
from classmill.sandbox.pool import Sandboxes
from classmill.scoring.inside.judge import tampering_in
from classmill.selection.sampling import provenance_of
from classmill.store.journal import digest
from classmill.store.results import Row

STEPS = (
    *("fuse", "tests", "mocks", "judges", "reference", "line_coverage", "skeleton_passes"),
    *("stability", "sources", "branch_coverage", "mutation_score", "blind_solution"),
)
# These are ClassEval-Pro's.
_TEMPERATURES = {"fuse": 0.8, "judge": 0.0}
_OTHER_TEMPERATURE = 0.2
_FULL_MARKS, _FEWEST_WITH_FULL_MARKS = 10, 2
_PROMPTS_VERSION = 3  # each problem records it
_SECONDS, _LINES_ABOVE = 60, 0.9
_MOST_LISTED = 20
_LONGEST_REASON = 2_000


@dataclass(frozen=True)
class CompositionRules:
    """All that an attempt knows of the settings, and so all that its resume key must hold."""

    gates: dict[str, float]
    timeout: float
    paper: bool
    environments: Environments
    roles: Roles
    repairs: int
    require_blind_solution: bool
    prompts: Prompts
    max_tokens: int | None


def compose_pair(
    rules: CompositionRules, pair: Pair, rows: Sequence[Row], sandboxes: Sandboxes, asker: Asker
) -> Problem:
    attempt = _Attempt(rules, pair, rows, sandboxes, asker)
    try:
        return attempt.problem()
    except RejectedError as error:
        error.details = json.dumps(attempt.details)
        raise
    except (models.TransientRequestError, NotAskedError) as error:
        raise RejectedError(UNFINISHED, str(error), is_final=False) from None
    except models.RequestError as error:  # as for a prompt that is too long
        raise RejectedError("request", str(error), is_final=False) from None


def _parent(row: Row) -> Parent:
    labels = {name: row[name] for name in ("domain", "domain_labelled_by")}
    return Parent(**vars(provenance_of(row)), **labels)


def _verdict_in(reply: models.Completion) -> Row:
    found = [one for one in json_objects(reply.text) if "score" in one]
    score = found[-1]["score"] if found and not reply.is_truncated else None
    if type(score) in (int, float) and 0 <= (score or 0) <= _FULL_MARKS:
        return {"score": score, "reason": str(found[-1].get("reason", ""))[:_LONGEST_REASON]}
    return {"score": None, "reason": f"unreadable: {reply.text}"[:_LONGEST_REASON]}


@dataclass
class _Attempt:
    rules: CompositionRules
    pair: Pair
    rows: Sequence[Row]
    sandboxes: Sandboxes
    asker: Asker
    details: dict[str, Any] = field(default_factory=dict)  # the measures so far

    def _ask(
        self, model: models.Model, step: str, prompt: str, /, **values: str
    ) -> models.Completion:
        temperature = _TEMPERATURES.get(step.partition(" ")[0], _OTHER_TEMPERATURE)
        sampling = models.Sampling(temperature, self.rules.max_tokens)
        text = self.rules.prompts.fill(prompt, **values)
        about = "+".join(self.pair.class_ids), "compose", step
        return self.asker.ask(models.Question(model, text, sampling, *about))

    def _whole(self, model: models.Model, step: str, /, **values: str) -> str:
        if (reply := self._ask(model, step, f"compose-{step}", **values)).is_truncated:
            raise RejectedError(step, "the reply was cut off at the token limit")
        return reply.text

    def problem(self) -> Problem:
        first, second = (fenced(row["human_written_code"]) for row in self.rows)
        domains = " and ".join(dict.fromkeys(self.pair.domains))
        sources = {"first": first, "second": second, "domains": domains}
        skeleton = FusedSkeleton(self._whole(self.rules.roles.fuser, "fuse", **sources))
        shown = {"class_name": skeleton.name, "skeleton": fenced(skeleton.code)}
        test = test_code_in(self._whole(self.rules.roles.tester, "tests", **shown), {skeleton.name})
        if test is None or (tree := tree_of(test)) is None:
            raise RejectedError("tests", "the reply holds no `unittest` class that is valid Python")
        classes = {node.name: tests_of(node) for node in test_classes_in(tree) if tests_of(node)}
        if not self.rules.paper and (target := needless_mock(test, skeleton)):
            raise RejectedError("mocks", f"a test replaces {target}, which an answer need not use")
        self._judge(tests=fenced(test), **shown)

        task_id = f"{skeleton.name}_{digest(self.pair.class_ids)[:8]}"
        home = InModule(test, list(classes), skeleton.around)
        problem = Problem(task_id, skeleton.name, skeleton.code, solution_code="", home=home)
        names = [f"{owner}.{one.name}" for owner, tests in classes.items() for one in tests]
        prover, reaches = self._solve(problem, skeleton, names, shown)
        if self.rules.paper:
            proof = prover.describe(len(names), strength_of(prover.marked, reaches.values(), {}))
        else:
            proof = self._prove(prover, reaches, len(names))
            proof = replace(proof, blind_solution_passes=self._solve_blind(prover, shown))
        depth = (class_row(prover.problem.solution_code, skeleton.name) or {}).get("call_depth")
        problem = replace(prover.problem, anatomy=Anatomy(call_depth=depth), proof=proof)
        return replace(problem, provenance=self._provenance(), recipe=self._recipe())

    def _judge(self, **values: str) -> None:
        verdicts = self.details["judges"] = []
        judges = self.rules.roles.judges
        replies = all_of(
            partial(self._ask, judge, f"judge {number}", "compose-judge", **values)
            for number, judge in enumerate(judges, 1)
        )
        for judge, reply in zip(judges, replies, strict=True):
            verdicts.append({"model": judge.name, **_verdict_in(reply)})
        if sum(one["score"] == _FULL_MARKS for one in verdicts) < _FEWEST_WITH_FULL_MARKS:
            marks = "; ".join(f"{one['score']}: {one['reason'][:200]}" for one in verdicts)
            raise RejectedError("judges", f"fewer than two gave full marks ({marks})")

    def _solve(
        self, problem: Problem, skeleton: FusedSkeleton, names: list[str], shown: dict[str, str]
    ) -> tuple[Prover, dict[str, Reach]]:
        solver, values = self.rules.roles.solver, shown | {"tests": fenced(problem.module.test)}
        reply = self._ask(solver, "solve", "compose-solve", **values)
        for repairs in range(self.rules.repairs + 1):
            self.details["repairs"], code = repairs, reply.text
            try:
                if reply.is_truncated:
                    raise RejectedError("reference", "the reply was cut off at the token limit")
                code = skeleton.solution_in(reply.text)
                solved, rules = replace(problem, solution_code=code), self.rules
                prover = Prover(solved, rules.environments, self.sandboxes, rules.timeout)
                return prover, self._verified(prover, names)
            except RejectedError as error:
                if repairs == self.rules.repairs:
                    raise
                # An address would make the prompt differ from run to run.
                faults = fenced(re.sub(r"0x[0-9a-f]{6,}", "0x...", error.reason), "")
            repair = values | {"code": fenced(code), "faults": faults}
            reply = self._ask(solver, f"repair {repairs + 1}", "compose-repair", **repair)
        raise AssertionError("the last try returns or raises")

    def _verified(self, prover: Prover, names: list[str]) -> dict[str, Reach]:
        if failures := prover.failures():
            listed = [f"{name}: {cause}" for name, cause in failures.items()][:_MOST_LISTED]
            raise RejectedError("reference", "\n".join(listed))
        # What a reference does is excused in every answer, so a model's own may not tamper.
        if tampering := tampering_in(prover.trial().reference):
            raise RejectedError("reference", tampering)
        if sum(run["seconds"] for run in prover.trial().reference.values()) > _SECONDS:
            reason = f"the tests take over {_SECONDS} seconds"
            raise RejectedError("reference", reason, is_final=False)
        reaches = {name: reach for name, reach in prover.reaches(names).items() if reach.passed}
        marked, reached = prover.marked, reached_by(reaches.values())
        coverage = marked.coverage(reached)
        self.details["line_coverage"], self.details["branch_coverage"] = coverage
        if coverage[0] <= _LINES_ABOVE:
            lines = lines_of(marked.code)
            missed = {line for mark, line in marked.statements.items() if mark not in reached}
            listed = [lines[line - 1].strip() for line in sorted(missed)[:_MOST_LISTED]]
            heading = f"{coverage[0]:.3f} is not above {_LINES_ABOVE}. No test runs these lines:"
            raise RejectedError("line_coverage", "\n".join([heading, *listed]))
        return reaches

    def _prove(self, prover: Prover, reaches: dict[str, Reach], test_count: int) -> Proof:
        problem = prover.problem
        self.details["skeleton_fails"] = not skeleton_passes(prover.trial())
        prover.require_sound()
        sources = [(row["name"], row["human_written_code"]) for row in self.rows]
        if fault := fusion_fault(problem.solution_code, problem.class_name, sources):
            raise RejectedError("sources", fault)
        strength = strength_of(prover.marked, reaches.values(), prover.killers(reaches))
        self.details |= strength._asdict()
        return prover.prove(test_count, strength, self.rules.gates)

    def _solve_blind(self, prover: Prover, shown: dict[str, str]) -> bool:
        reply = self._ask(self.rules.roles.solver, "blind", "holistic", examples="", **shown)
        failures = prover.failures_of_reply(reply.text)
        self.details["blind_solution_passes"] = not failures
        for name, cause in failures.items() if self.rules.require_blind_solution else ():
            raise RejectedError("blind_solution", f"{name}: {cause}")
        return not failures

    def _provenance(self) -> Provenance:
        licenses = list(dict.fromkeys(row["license"] for row in self.rows))
        joined = " AND ".join(f"({one})" if " OR " in str(one) else str(one) for one in licenses)
        return Provenance(license=joined if all(licenses) else None)

    def _recipe(self) -> Recipe:
        roles = self.rules.roles
        return Recipe(
            models=list(dict.fromkeys(model.name for model in roles.models)),
            sources=list(map(_parent, self.rows)),
            class_ids=list(self.pair.class_ids),
            repository_names=[row["repository_name"] for row in self.rows],
            domains=list(self.pair.domains),
            roles=roles.names(),
            judges=self.details["judges"],
            repairs=self.details["repairs"],
            rules=_PROMPTS_VERSION,
        )
