"""The harness for each home that a problem may have."""

from classmill.core.errors import UsageError
from classmill.environments.environment import Environments
from classmill.harness.base import Harness
from classmill.harness.project import ProjectHarness
from classmill.harness.standalone import ModuleHarness
from classmill.problems.problem import InModule, Problem
from classmill.sandbox.pool import Sandboxes


def harness_for(
    problem: Problem, environments: Environments, sandboxes: Sandboxes, protocol: str = "strict"
) -> Harness:
    """The published protocols lay a program out in their own ways."""
    if isinstance(problem.home, InModule):
        return ModuleHarness(problem, environments, sandboxes, protocol)
    if protocol != "strict":
        raise UsageError(
            f"--protocol {protocol} is for problems in one module, and {problem.task_id} "
            "runs in its project. Use strict."
        )
    return ProjectHarness(problem.home, environments, sandboxes)
