"""A problem in ClassEval-Pro's form, whose skeleton is Markdown."""

import ast
import copy
import textwrap

from classmill.core.jsonfiles import Record
from classmill.core.markdown import fenced
from classmill.extract.syntax.unparse import unparse
from classmill.problems.code import (
    Function,
    find_class,
    import_lines,
    is_empty,
    is_static,
    lines_of,
    methods_of,
    source_of,
    tree_of,
)
from classmill.problems.inside.places import first_line
from classmill.problems.problem import Problem
from classmill.problems.skeletons import python_skeleton


def as_classeval_pro(problem: Problem) -> Record:
    """That harness supplies nothing, so the tests import what they may count on."""
    code = python_skeleton(problem)
    imports = import_lines("\n".join(problem.module.import_statement))
    return {
        "task_id": problem.task_id,
        "skeleton": problem.skeleton if code is None else _markdown(code, problem),
        "test": "\n".join([*imports, problem.module.test]),
        "solution_code": problem.solution_code,
        "class_name": problem.class_name,
        "test_classes": problem.module.test_classes,
    }


def needs_more_than_methods(problem: Problem) -> bool:
    """Markdown can describe a context, bases and class attributes, but cannot supply them."""
    code = python_skeleton(problem) or ""
    module, node = tree_of(code), find_class(code, problem.class_name)
    if module is None or node is None:
        return False
    given = [*(one for one in module.body if one is not node), *node.body]
    harmless = ast.Import | ast.ImportFrom | ast.Expr | ast.Pass
    return bool(node.bases or node.decorator_list) or any(
        not isinstance(one, harmless) and not (isinstance(one, Function) and one in node.body)
        for one in given
    )


def _heading(method: Function) -> str:
    given = copy.deepcopy(method.args)
    first = given.posonlyargs or given.args
    if first and not is_static(method):
        del first[0]
    returns = f" -> {unparse(method.returns)}" if method.returns else ""
    prefix = "async " if isinstance(method, ast.AsyncFunctionDef) else ""
    return f"## `{prefix}{method.name}({unparse(given)}){returns}`"


def _markdown(code: str, problem: Problem) -> str:
    node, lines = find_class(code, problem.class_name), lines_of(code)
    assert node is not None
    methods, sections = methods_of(node), []
    for method in methods.values():
        marks = [f"- Decorated with `@{unparse(one)}`" for one in method.decorator_list]
        # Indented, no line of a docstring can be read as a heading.
        text = textwrap.indent(ast.get_docstring(method) or "", "  ").lstrip()
        sections.append("\n".join(filter(None, [_heading(method), *marks, text and f"- {text}"])))
    given = [
        one
        for one in node.body[bool(ast.get_docstring(node)) :]
        if not (isinstance(one, Function) and is_empty(one))
    ]
    fields = textwrap.dedent("\n".join(source_of(one, lines) for one in given))
    around = "".join(lines[: first_line(node) - 1]).strip()
    bases = ", ".join(map(unparse, [*node.bases, *node.keywords]))
    notes = [f"It is `class {node.name}({bases})`."] if node.bases else []
    notes += [f"It is decorated with `@{unparse(one)}`." for one in node.decorator_list]
    if around:
        notes.append(f"Start the answer with this code:\n\n{fenced(around)}")
    parts = {
        "Class Name": f"`{node.name}`",
        "Purpose": textwrap.indent(ast.get_docstring(node) or "", "  ").lstrip(),
        "Fields": fields and fenced(fields),
        "Methods": "\n\n".join(sections),
        "Implementation Notes": "\n\n".join(notes),
    }
    return "\n".join(f"# {title}\n{text}\n" for title, text in parts.items())
