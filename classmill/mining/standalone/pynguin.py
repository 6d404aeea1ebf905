"""Run Pynguin in a sandbox, and read its tests: as scenarios, or whole, as OpenClassGen did."""

import ast
import copy
import re
import textwrap
from collections.abc import Iterator, Sequence
from itertools import chain

from classmill.mining.candidate import Candidate
from classmill.mining.standalone.scenarios import Scenario, modules_in
from classmill.mining.standalone.steps import VARIABLE, Step
from classmill.problems.code import Import, tree_of
from classmill.problems.names import free_names
from classmill.sandbox.inside.command import RunPython

_MODULE = "answer"  # as in an evaluation, since its assertions hold the module's name
_MOST_SEEDS = 20
_APPROXIMATELY = """\
class approximately:
    def __init__(self, value, abs=0.01, rel=0.01):
        self.value, self.absolute, self.relative = value, abs, rel

    def __eq__(self, other):
        allowed = max(self.absolute, self.relative * abs(self.value))
        is_number = isinstance(other, (int, float))
        return is_number and (other == self.value or abs(other - self.value) <= allowed)
"""


def job_for(
    candidate: Candidate, seed: int, iterations: int, seeds: Sequence[Scenario] | None
) -> RunPython:
    """The command that runs Pynguin. With `seeds`, only its calls are wanted.

    It gets no time limit of its own: it would read the clock, and stop sooner on a busy machine.
    """
    arguments = [
        *("-m", "pynguin", "--project-path", ".", "--module-name", _MODULE, "--no-rich"),
        *("--output-path", "out", "--report-dir", "report", "--seed", str(abs(seed))),
        *("--maximum-iterations", str(iterations)),
        *("--assertion-generation", "SIMPLE" if seeds is None else "NONE"),
    ]
    files = {f"{_MODULE}.py": candidate.solution}
    if seeds:
        files[f"seeds/test_{_MODULE}.py"] = _as_seeds(seeds[:_MOST_SEEDS])
        arguments += ["--initial-population-seeding", "True", "--initial-population-data", "seeds"]
    return RunPython(files, arguments, {"PYNGUIN_DANGER_AWARE": "1"}, f"out/test_{_MODULE}.py")


def _as_seeds(scenarios: Sequence[Scenario]) -> str:
    """A test file for Pynguin to start from. It reads only calls whose arguments are variables."""
    tests = []
    for number, scenario in enumerate(scenarios):
        lines: list[str] = []
        for step in (step for step in scenario.steps if step.kind == "call"):
            given = []
            for keyword, value in (*(("", one) for one in step.arguments), *step.keywords):
                lines.append(f"var_{len(lines)} = {value}")
                given.append(f"{keyword}=var_{len(lines) - 1}".lstrip("="))
            is_variable = VARIABLE.fullmatch(step.owner)
            owner = step.owner if is_variable else f"module_0.{step.owner}".rstrip(".")
            target = step.target or f"var_{len(lines)}"
            lines.append(f"{target} = {owner}.{step.name}({', '.join(given)})")
        tests.append(_block(f"def test_case_{number}():", "\n".join(lines or ["pass"])))
    modules = modules_in("".join(tests))
    imports = [f"import {name} as {name.replace('.', '__')}_" for name in modules]
    return "\n".join([f"import {_MODULE} as module_0", *imports, *tests]) + "\n"


def _block(header: str, body: str) -> str:
    return f"{header}\n{textwrap.indent(body, '    ')}"


def _aliases(tree: ast.Module) -> set[str]:
    """The names that stand for the module under test."""
    found = {_MODULE}
    for node in tree.body:
        if isinstance(node, ast.Import):
            found |= {one.asname or one.name for one in node.names if one.name == _MODULE}
        elif isinstance(node, ast.Assign) and f"modules[{_MODULE!r}]" in ast.unparse(node.value):
            found.add(ast.unparse(node.targets[0]))
    return found


class _Rewriting(ast.NodeTransformer):
    def __init__(self, aliases: set[str], values: dict[str, ast.expr]) -> None:
        self._aliases, self._values = aliases, values

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self._values.get(node.id, node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if isinstance(node.value, ast.Name) and node.value.id in self._aliases:
            return ast.Name(node.attr, node.ctx)
        return self.generic_visit(node)


def _functions(tree: ast.Module) -> list[ast.FunctionDef]:
    return [n for n in tree.body if isinstance(n, ast.FunctionDef) and n.name.startswith("test")]


def scenarios_in(tree: ast.Module) -> list[Scenario]:
    aliases = _aliases(tree)
    return [Scenario(tuple(_steps(one, aliases)), "pynguin") for one in _functions(tree)]


def _steps(function: ast.FunctionDef, aliases: set[str]) -> Iterator[Step]:
    """Values are written where they are used. A result becomes a variable only if it is used."""
    blocks = (node.body if isinstance(node, ast.With) else [node] for node in function.body)
    statements = [one for one in chain(*blocks) if isinstance(one, ast.Assign | ast.Expr)]
    values: dict[str, ast.expr] = {}
    for number, statement in enumerate(statements):
        value = _Rewriting(aliases, values).visit(copy.deepcopy(statement.value))
        name = ast.unparse(statement.targets[0]) if isinstance(statement, ast.Assign) else ""
        called = value.func if isinstance(value, ast.Call) else None
        if not isinstance(called, ast.Name | ast.Attribute):
            values[name] = value
            continue
        owner = ast.unparse(called.value) if isinstance(called, ast.Attribute) else ""
        is_used = not owner or any(name in free_names(later) for later in statements[number + 1 :])
        values[name] = ast.Name(f"v{number}", ast.Load())
        if all(one.arg for one in value.keywords) and (not owner or owner.isidentifier()):
            yield Step(
                f"v{number}" if is_used else "",
                owner,
                ast.unparse(called).rpartition(".")[2],
                tuple(map(ast.unparse, value.args)),
                tuple((one.arg, ast.unparse(one.value)) for one in value.keywords),
            )


def as_unittest(tree: ast.Module, test_class: str) -> str | None:
    """Every test and assertion stays. A strict `xfail` becomes `expectedFailure`."""
    aliases, tests = _aliases(tree), []
    for function in _functions(tree):
        body = [_Rewriting(aliases, {}).visit(copy.deepcopy(node)) for node in function.body]
        marks = ["@unittest.expectedFailure"] if "xfail" in ast.dump(function) else []
        text = ast.unparse(ast.Module(body, []))
        text = text.replace("pytest.raises(", "self.assertRaises(")
        text = text.replace("pytest.approx(", "approximately(")
        tests.append("\n".join([*marks, _block(f"def {function.name}(self):", text)]))
    written = (ast.unparse(node) for node in tree.body if isinstance(node, Import))
    imports = [one for one in written if not re.match(rf"\w+ (?:{_MODULE}|pytest)\b", one)]
    suite = _block(f"class {test_class}(unittest.TestCase):", "\n\n".join(tests))
    helpers = [_APPROXIMATELY] if "approximately(" in suite else []
    code = "\n\n".join(["\n".join(["import unittest", *imports]), *helpers, suite]) + "\n"
    return code if tests and tree_of(code) else None
