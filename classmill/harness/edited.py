"""The file that an agent is given with the class emptied, and the answer in that file later."""

import ast
from collections.abc import Mapping

from classmill.core.errors import UnreadableFileError
from classmill.extract.syntax.decode import decode
from classmill.extract.text import SourceText
from classmill.harness.placing import ProjectFile
from classmill.problems.code import module_level, statements_of, tree_of
from classmill.problems.problem import Problem
from classmill.problems.skeletons import stub_of

STANDALONE_FILE = "solution.py"
NO_ANSWER = "# No answer: "


def path_of(problem: Problem) -> str:
    return str(problem.provenance.file_path) if problem.project else STANDALONE_FILE


def emptied_file(problem: Problem, tree: Mapping[str, bytes]) -> bytes:
    if problem.project is None:
        return stub_of(problem).encode(errors="backslashreplace")
    skeleton = problem.skeleton.rstrip("\n")
    return ProjectFile(tree[path_of(problem)]).with_code({problem.project.line: skeleton})


def _around(problem: Problem) -> ast.Module:
    above, below = (site.above, site.below) if (site := problem.project) else ("", "")
    return tree_of(f"{above}class {problem.class_name}: pass\n{below}") or ast.Module([], [])


def _namesakes(problem: Problem, module: ast.Module) -> list[ast.ClassDef]:
    classes = (node for node in module_level(module) if isinstance(node, ast.ClassDef))
    return [node for node in classes if node.name == problem.class_name]


def position_of(problem: Problem) -> int:
    """Among the classes of its name in its file, as under `if` and `else`."""
    lines_above = problem.project.above.count("\n") if problem.project else 0
    return sum(node.lineno <= lines_above for node in _namesakes(problem, _around(problem)))


def answer_in(problem: Problem, data: bytes | None) -> str:
    """The class, with the statements that are new in its file. Other changes do not count."""
    if data is None:
        return f"{NO_ANSWER}{path_of(problem)} is gone"
    try:
        text = decode(data)
    except UnreadableFileError:
        return f"{NO_ANSWER}{path_of(problem)} is not text"
    if problem.project is None:
        return text
    if (tree := tree_of(text)) is None:
        return f"{NO_ANSWER}{path_of(problem)} is not valid Python"
    before, position = _around(problem), position_of(problem)
    if not (found := _namesakes(problem, tree)):
        return f"{NO_ANSWER}{path_of(problem)} has no class {problem.class_name}"
    own, source = found[min(position, len(found) - 1)], SourceText(text)
    old = {ast.dump(node) for node in before.body}
    kept = (own if own in (node, *module_level(node)) else node for node in statements_of(text))
    return "\n".join(source.statement(n) for n in kept if n is own or ast.dump(n) not in old) + "\n"
