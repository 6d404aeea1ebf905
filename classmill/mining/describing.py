"""Have one model describe what a problem's tests demand, and another try it from its prompt."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from classmill.answers.replies.marks import without_thinking
from classmill.core.markdown import fenced
from classmill.environments.environment import Environments
from classmill.llm.asker import Asker
from classmill.llm.models import Model, Question, Sampling
from classmill.llm.prompting import Prompts
from classmill.mining.giveaways import giveaway_in, most_words
from classmill.mining.quoting import joined, quotes_in_module, quotes_in_tree
from classmill.problems.problem import Problem
from classmill.proving.constants import reveals
from classmill.proving.proof import Prover
from classmill.proving.rejection import RejectedError
from classmill.sandbox.pool import Sandboxes
from classmill.scoring.inside.judge import expected_tests

_EXPLAINED = "EXPLAINED"
_MOST_OF_TESTS, _MOST_FAILURES = 40_000, 8


@dataclass(frozen=True)
class DescribingRules:
    """All that it knows of the settings, and so all that its resume key must hold."""

    describer: Model | None
    solver: Model | None
    rounds: int
    prompts: Prompts
    max_tokens: int | None
    timeout: float
    environments: Environments


def describe(
    rules: DescribingRules, problem: Problem, sandboxes: Sandboxes, asker: Asker | None
) -> Problem:
    """Adds a description and the result of a blind solution. A hard problem is not rejected."""
    assert asker is not None
    prover = Prover(problem, rules.environments, sandboxes, rules.timeout)
    if fault := prover.trial().setup_fault or prover.trial().reference_fault:
        raise RejectedError("environment", fault, is_final=False)
    return _Dialogue(rules, prover, asker).result()


class _Dialogue:
    def __init__(self, rules: DescribingRules, prover: Prover, asker: Asker) -> None:
        self._rules, self._prover, self._asker = rules, prover, asker
        self._problem = prover.problem

    def result(self) -> Problem:
        rules, trial = self._rules, self._prover.trial()
        if rules.describer:
            tests = [test for run in trial.reference.values() for test in expected_tests(run)]
            hidden = ", ".join(self._problem.proof.hidden_requirements or ["none in particular"])
            self._write("describe", "description", tests=self._quoted(tests), hidden=hidden)
        passes = None
        for turn in range(1, rules.rounds + 1) if rules.solver else ():
            assert rules.solver is not None
            reply = self._ask(rules.solver, "holistic", f"blind {turn}", examples="")
            code = self._prover.protocol.code_of(reply, self._problem.class_name)
            if passes := not (failures := self._prover.failures_of_reply(reply)):
                break
            # The last result must be of the prompt as it stays.
            may_repair = rules.describer and turn < rules.rounds
            if not (may_repair and self._repair(turn, code, failures)):
                break
        roles = {"describer": rules.describer, "solver": rules.solver}
        names = {role: model.name for role, model in roles.items() if model}
        recipe = self._problem.recipe
        models = list(dict.fromkeys([*(recipe.models or ()), *names.values()]))
        return replace(
            self._problem,
            recipe=replace(recipe, models=models, roles=names),
            proof=replace(self._problem.proof, blind_solution_passes=passes),
        )

    def _repair(self, turn: int, answer: str, failures: dict[str, str]) -> bool:
        failed = list(failures)[:_MOST_FAILURES]
        causes = fenced("\n".join(f"{test}: {failures[test]}" for test in failed), "text")
        tests = f"{self._quoted(failed)}\n\n{causes}"
        return self._write("describe-repair", f"repair {turn}", answer=fenced(answer), tests=tests)

    def _write(self, prompt: str, step: str, **values: str) -> bool:
        """Asks for a description until one is fit to keep. False if the problem gets none."""
        model, original, refusal = self._rules.describer, self._prover.problem, ""
        assert model is not None
        code = self._prover.marked.code
        values |= {"code": fenced(code), "most_words": str(most_words(code))}
        for turn in range(1, self._rules.rounds + 1):
            reply = self._ask(model, prompt, f"{step}, try {turn}", refusal=refusal, **values)
            if (text := without_thinking(reply).strip()).strip("*.` ").upper() == _EXPLAINED:
                return False
            if not (fault := giveaway_in(text, code, self._prover.shown)):
                demanded = original.proof.hidden_requirements or ()
                hidden = [label for label in demanded if not reveals(text, label)]
                notes = replace(original.notes, model_description=text, described_by=model.name)
                proof = replace(original.proof, hidden_requirements=hidden)
                if hidden and self._problem.is_specified:
                    return False  # a repair must not lose what the last description stated
                self._problem = replace(original, notes=notes, proof=proof)
                return True
            refusal = f"An earlier reply was refused, as {fault}.\n\n"
        return False

    def _quoted(self, tests: Iterable[str]) -> str:
        if environment_id := self._problem.home.environment_id:
            project = self._rules.environments.projects.get(environment_id)
            quotes = quotes_in_tree(project.tree, project.blueprint.root, tests)
        else:
            quotes = quotes_in_module(self._problem.module.test, tests)
        return fenced(joined(quotes.values())[:_MOST_OF_TESTS])

    def _ask(self, model: Model, prompt: str, step: str, **values: str) -> str:
        problem, rules = self._problem, self._rules
        values |= {"class_name": problem.class_name, "skeleton": self._prover.of(problem).shown}
        about = str(problem.provenance.class_id), "mine", step
        text, sampling = rules.prompts.fill(prompt, **values), Sampling(0, rules.max_tokens)
        return self._asker.ask(Question(model, text, sampling, *about)).text
