"""Say what kind of failure an answer's is. The first kind that there is evidence for wins."""

import ast
import re

from classmill.harness.inside.guards import CHANGED
from classmill.harness.inside.outcomes import Outcome, described
from classmill.problems.code import Function, find_class, is_static, methods_of
from classmill.scoring.inside.examiner import Graded
from classmill.scoring.inside.judge import TAMPERING
from classmill.scoring.protocols import Strict

_UNRESOLVED = ("NameError", "ImportError", "ModuleNotFoundError")
_BAD_CALL = re.compile(r"(\w+)\(\) (?:takes|missing|got) ")


def failure_of(
    protocol: Strict, code: str, graded: Graded, outcomes: list[Outcome]
) -> tuple[str, str]:
    """The kind and its evidence. `outcomes` are those of the tests that did not pass."""
    if graded.verdict.kind:
        return graded.verdict.kind, graded.verdict.reason
    runs = list(graded.execution.values())
    errors = [*(run["error"] for run in runs if run["error"]), *outcomes]
    for message in (error.get("message", "") for error in errors):
        if message.startswith((CHANGED, *TAMPERING.values())):
            return "tampering", message
    for run in runs:
        if run["ending"] == "load_error" and run["error"].get("exception") == "SyntaxError":
            return "syntax", described(run["error"])
    if fault := _structure_fault(protocol, code):
        return "structure", fault
    for error in errors:
        if _is_dependency(protocol, code, error):
            return "dependency", described(error)
    if slow := [run for run in runs if run["ending"] == "timeout"]:
        return "timeout", described(slow[0]["error"])
    return "logic", described(errors[0]) if errors else "a test class has no tests"


def _structure_fault(protocol: Strict, code: str) -> str | None:
    name = protocol.problem.class_name
    if (node := find_class(code, name)) is None:
        return f"there is no class {name}"
    written = methods_of(node)
    wanted = methods_of(find_class(protocol.problem.solution_code, name))
    assignments = (part for part in node.body if isinstance(part, ast.Assign))
    assigned = {one.id for part in assignments for one in part.targets if isinstance(one, ast.Name)}
    inherits = any(getattr(base, "id", "") != "object" for base in node.bases)
    for method in (method for method in protocol.methods if method in wanted):
        if method in written:
            theirs, ours = _arity(wanted[method]), _arity(written[method])
            if ours[0] > theirs[0] or ours[1] < theirs[0]:
                return f"{method} cannot be called as the problem calls it"
        elif not (inherits or method in assigned or method == "__init__"):
            return f"the method {method} is missing"
    return None


def _arity(function: Function) -> tuple[int, float]:
    """The fewest and most positional arguments of a call."""
    given = function.args
    count = len(given.posonlyargs) + len(given.args) - (not is_static(function))
    return count - len(given.defaults), float("inf") if given.vararg else count


def _is_dependency(protocol: Strict, code: str, error: Outcome) -> bool:
    name, message = protocol.problem.class_name, error.get("message", "")
    if error.get("exception") in _UNRESOLVED:
        return True
    if error.get("exception") == "AttributeError":
        return message.startswith((f"'{name}' object", f"type object '{name}'", "module '"))
    called = _BAD_CALL.search(message) if error.get("exception") == "TypeError" else None
    is_own = called is not None and called[1] in methods_of(find_class(code, name))
    return is_own and error.get("in_answer", False)
