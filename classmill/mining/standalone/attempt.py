"""From one candidate to a proven problem. The dearer sources are used only while it falls short."""

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from classmill.answers.replies.tests import test_classes_in, tests_of
from classmill.environments.environment import Environment, Environments
from classmill.extract.pieces import Pieces, keys_of
from classmill.llm.asker import Asker
from classmill.llm.models import Model, Question, Sampling
from classmill.llm.prompting import Prompts
from classmill.mining.candidate import Candidate
from classmill.mining.standalone import pynguin
from classmill.mining.standalone.problems import anatomy_of, problem_of
from classmill.mining.standalone.scenarios import Scenario, Stage
from classmill.mining.standalone.search import Measured, TestSearch
from classmill.mining.standalone.steps import Step
from classmill.mining.standalone.written import prompt_for
from classmill.problems.code import methods_of, tree_of
from classmill.problems.problem import Problem, Recipe
from classmill.proving.proof import Prover
from classmill.proving.rejection import RejectedError
from classmill.proving.strength import reached_by, strength_of
from classmill.proving.twins import twin_in
from classmill.sandbox.inside.command import FileMade
from classmill.sandbox.pool import Sandboxes
from classmill.selection.sampling import module_of
from classmill.store.results import Row

_TEMPERATURE = 0.2


@dataclass(frozen=True)
class MiningRules:
    """All that an attempt knows of the settings, and so all that its resume key must hold."""

    gates: dict[str, float]
    timeout: float
    seed: int
    sources: tuple[str, ...]
    paper: bool
    environments: Environments
    tools: Environment  # where Pynguin runs. What it finds is played again in the other
    pynguin_iterations: int
    pynguin_seconds: float
    model: Model | None
    rounds: int
    prompts: Prompts | None
    max_tokens: int | None
    min_cases: int


def mine_class(
    rules: MiningRules,
    row: Row,
    recorded: list[Any],
    docs: str | None,
    sandboxes: Sandboxes,
    asker: Asker | None,
) -> Problem:
    """`recorded` has the steps of each scenario from the repository's own tests."""
    candidate = Candidate(row, docs)
    code = row["human_written_code"]
    if tree_of(candidate.solution) is None or candidate.marked.code.strip() != code.strip():
        raise RejectedError("load", "its context is not valid, or defines the class again")
    if harm := candidate.harm():
        raise RejectedError("unsafe", harm)
    twin = twin_in(Pieces(code), keys_of(module_of(row, "")), "its context")
    if twin and not rules.paper:
        raise RejectedError("twin", twin)

    def prover_of(problem: Problem) -> Prover:
        return Prover(problem, rules.environments, sandboxes, rules.timeout, forbids_harm=True)

    def pynguins_tests(seeds: Sequence[Scenario] | None) -> ast.Module | None:
        job = pynguin.job_for(candidate, rules.seed, rules.pynguin_iterations, seeds)
        launch = rules.tools.launch("sandbox.inside.command")
        made = sandboxes.run(launch, job, [rules.pynguin_seconds]).all_of(FileMade)
        return tree_of(made[0].text) if made else None

    stage = Stage(sandboxes, rules.environments.shared, candidate)
    search = TestSearch(candidate, stage, prover_of, rules.gates)
    if rules.paper:
        return _as_the_paper(candidate, pynguins_tests(None), prover_of)
    search.add(Scenario(tuple(map(Step.of, steps)), "repository") for steps in recorded)
    if "variations" in rules.sources:
        search.vary(rules.seed)
    measured = search.measure()
    if "pynguin" in rules.sources and measured.chosen.strength.shortfall(rules.gates):
        tree = pynguins_tests(search.parents)
        if tree and search.add(pynguin.scenarios_in(tree)):
            if "variations" in rules.sources:
                search.vary(rules.seed + 1)
            measured = search.measure()
    if asker and measured.chosen.strength.shortfall(rules.gates):
        measured = _with_model(rules, search, candidate, asker)
    return search.finish(measured, rules.model.name if rules.model else None, rules.min_cases)


def _with_model(
    rules: MiningRules, search: TestSearch, candidate: Candidate, asker: Asker
) -> Measured:
    assert rules.model is not None
    assert rules.prompts is not None
    sampling = Sampling(_TEMPERATURE, rules.max_tokens)
    measured = search.measure(needs_survivors=True)
    for turn in range(1, rules.rounds + 1):
        if not measured.chosen.strength.shortfall(rules.gates):
            break
        reached = reached_by(measured.chosen.reaches.values())
        prompt = prompt_for(rules.prompts, candidate, reached, measured.chosen.survivors)
        about = candidate.row["class_id"], "mine", f"tests {turn}"
        search.add_reply(asker.ask(Question(rules.model, prompt, sampling, *about)).text, turn)
        measured = search.measure(needs_survivors=True)
    return measured


def _as_the_paper(
    candidate: Candidate, tree: ast.Module | None, prover_of: Callable[[Problem], Prover]
) -> Problem:
    name = f"{candidate.name}Test"
    test = tree and pynguin.as_unittest(tree, name)
    if not test or (suite := tree_of(test)) is None:
        raise RejectedError("no_tests", "Pynguin wrote none before its deadline")
    names = [f"{name}.{one.name}" for one in tests_of(test_classes_in(suite)[0])]
    skeleton = module_of(candidate.row, candidate.row["class_skeleton"]) + "\n"
    problem = problem_of(candidate, test, [name], skeleton)
    test_classes = dict.fromkeys(methods_of(candidate.node), (name, test))
    anatomy = anatomy_of(problem, candidate, test_classes)
    recipe = Recipe(None, ["pynguin"], {"pynguin": len(names)}, unfiltered=True)
    prover = prover_of(replace(problem, anatomy=anatomy, recipe=recipe))
    reaches = prover.reaches(names, seconds=2).values()
    if harm := next(filter(None, (reach.harm for reach in reaches)), None):
        raise RejectedError("unsafe", f"it {harm}")
    strength = strength_of(candidate.marked, reaches, {})
    return replace(prover.problem, proof=prover.describe(len(names), strength))
