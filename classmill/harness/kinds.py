"""The harness for each kind of problem."""

from collections.abc import Callable

from classmill.environments.environment import Environments
from classmill.harness.base import Harness
from classmill.harness.project import InProject
from classmill.harness.standalone import Standalone
from classmill.problems.problem import Problem
from classmill.sandbox.pool import Sandboxes

# The last argument names the protocol, as the published ones lay a program out in their own ways.
HARNESSES: dict[str, Callable[[Problem, Environments, Sandboxes, str], Harness]] = {
    "standalone": Standalone,
    "project": InProject,
}


def harness_for(
    problem: Problem, environments: Environments, sandboxes: Sandboxes, protocol: str = "strict"
) -> Harness:
    return HARNESSES[problem.kind](problem, environments, sandboxes, protocol)
