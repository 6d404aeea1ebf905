"""Which modules a problem needs, and which packages provide them."""

import sys

from classmill.problems.code import required_modules
from classmill.problems.problem import Problem
from classmill.problems.skeletons import stub_of

# Of the standard library, only these take longer to import than a test takes to run.
_SLOW = ("unittest.mock", "asyncio")


def needed_modules(problem: Problem) -> tuple[str, ...]:
    """Those to preload. An answer may copy an import from the skeleton, so those count too."""
    texts = "\n".join(problem.module.import_statement), problem.solution_code, problem.module.test
    modules = {name for text in (*texts, stub_of(problem)) for name in required_modules(text)}
    standard = {name for name in modules if name.partition(".")[0] in sys.stdlib_module_names}
    return tuple(sorted(modules - standard.difference(_SLOW)))
