"""The five ways to ask for a class."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from classmill.core.markdown import fenced
from classmill.generation.assembly import Assembly
from classmill.generation.plans import plan_in
from classmill.llm.budget import all_of
from classmill.llm.prompting import Prompts
from classmill.problems.outline import Outline, outline_of
from classmill.problems.problem import Problem

Ask = Callable[[str, str], str]  # from a step's name and its prompt to the reply


class Brief(NamedTuple):
    outline: Outline
    prompts: Prompts
    examples: str

    def prompt(self, name: str, **values: str) -> str:
        shared = {"class_name": self.outline.class_name, "skeleton": self.outline.shown}
        return self.prompts.fill(name, examples=self.examples, **shared, **values)


def whole_prompt(
    problem: Problem, tokens: int, prompts: Prompts, docs: str = "all", context: str = "project"
) -> str:
    """What `generate` sends by default. `tokens` are for the other files of a project."""
    return Brief(outline_of(problem, docs, context, tokens), prompts, "").prompt("holistic")


class Written(NamedTuple):
    completion: str
    fallbacks: list[str]


def _holistic(brief: Brief, ask: Ask) -> Written:
    return Written(ask("class", brief.prompt("holistic")), [])


def _planned(strategy: str, brief: Brief, ask: Ask) -> Written:
    methods = brief.outline.methods
    plan, faults = plan_in(ask("plan", brief.prompt("plan", methods=", ".join(methods))), methods)
    if plan is None:
        return _holistic(brief, ask)._replace(fallbacks=faults)
    prompt = brief.prompt(strategy, plan=plan.text(is_top_down=strategy == "top-down"))
    return Written(ask("class", prompt), faults)


def _by_method(strategy: str, brief: Brief, ask: Ask) -> Written:
    outline, assembly, fallbacks, written = brief.outline, Assembly(brief.outline), [], ""

    def reply_for(name: str) -> str:
        starts_class = name == "__init__" and outline.code is None
        values = {"method": name, "kind": outline.kind_of(name), "written": written}
        prompt = brief.prompt("constructor" if starts_class else strategy, **values)
        return ask(f"method {name}", prompt)

    # Methods that are written apart must still agree on the fields, so the constructor is first.
    first = [[name] for name in outline.methods if name == "__init__"]
    others = [name for name in outline.methods if name != "__init__"]
    for names in first + ([[name] for name in others] if strategy == "incremental" else [others]):
        replies = all_of(partial(reply_for, name) for name in names)
        for name, reply in zip(names, replies, strict=True):
            if not assembly.add(name, reply):
                fallbacks.append(f"method_missing: {name}")
        if code := assembly.written():
            written = brief.prompts.fill("written", code=fenced(code)) + "\n\n"
    return Written(assembly.code(), fallbacks)


STRATEGIES: dict[str, Callable[[Brief, Ask], Written]] = {
    "holistic": _holistic,
    "incremental": partial(_by_method, "incremental"),
    "compositional": partial(_by_method, "compositional"),
    "top-down": partial(_planned, "top-down"),
    "bottom-up": partial(_planned, "bottom-up"),
}
