"""Each method that a skeleton asks for, emptied or left to its base. A test must notice."""

import ast
from collections.abc import Collection, Iterator, Mapping

from classmill.extract.syntax.nodes import is_string_statement
from classmill.extract.syntax.parse import parse
from classmill.harness.switches import outer_functions
from classmill.problems.code import Function, find_class, first_line, is_empty, lines_of
from classmill.proving.editing import Editor
from classmill.proving.marks import MarkedClass
from classmill.proving.mutants import Mutant, statements_in_methods


def asked_methods(code: str, skeleton: str, class_name: str) -> list[Function]:
    """Of the class's own text. Not those that the skeleton gives, or that do nothing anyway."""
    node = find_class(skeleton, class_name)
    empty = {_signature(one) for one in outer_functions(node) if is_empty(one)} if node else set()
    methods = (one for one in outer_functions(parse(code)) if _signature(one) in empty)
    return [one for one in methods if not all(map(_does_nothing, one.body))]


def _signature(method: Function) -> tuple[str, ...]:
    """A property's setter has its getter's name."""
    kinds = (one.attr for one in method.decorator_list if isinstance(one, ast.Attribute))
    return method.name, *(kind for kind in kinds if kind in ("setter", "deleter"))


def _does_nothing(node: ast.stmt) -> bool:
    is_value = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_value or isinstance(node, ast.Pass)


def hollows_of(marked: MarkedClass, methods: Collection[Function]) -> dict[Mutant, Function]:
    editor, found = Editor(marked.code), {}
    has_bases = bool(getattr(parse(marked.code).body[-1], "bases", None))
    for method in methods:
        body = method.body[is_string_statement(method.body[0]) :]
        first = next(statements_in_methods(method, is_in_method=True), None)
        for text in ("pass", *_inherited(method, has_bases)) if first else ():
            assert first is not None
            edit = editor.replace(body[0], text, body[-1])
            found[Mutant(edit, method.lineno, marked.marks[first.lineno, first.col_offset])] = (
                method
            )
    return found


def _inherited(method: Function, has_bases: bool) -> Iterator[str]:
    """A body that is as if the method were left out."""
    given, is_async = method.args, isinstance(method, ast.AsyncFunctionDef)
    yields = any(isinstance(node, ast.Yield | ast.YieldFrom) for node in ast.walk(method))
    if (has_bases or hasattr(object, method.name)) and not method.decorator_list:
        arguments = [one.arg for one in (*given.posonlyargs, *given.args)][1:]
        arguments += [f"*{given.vararg.arg}"] if given.vararg else []
        arguments += [f"{one.arg}={one.arg}" for one in given.kwonlyargs]
        arguments += [f"**{given.kwarg.arg}"] if given.kwarg else []
        call = f"super().{method.name}({', '.join(arguments)})"
        if not (yields and is_async):
            yield f"return ({'await ' if is_async else 'yield from ' if yields else ''}{call})"


def free_methods(
    hollows: Mapping[Mutant, Function], killers: Mapping[Mutant, str | None]
) -> list[Function]:
    missed = (method for one, method in hollows.items() if killers.get(one, "") is None)
    return list(dict.fromkeys(missed))


def with_bodies(skeleton: str, class_name: str, code: str, methods: Collection[Function]) -> str:
    """The skeleton, with those methods of the class's own text as they are written."""
    node, lines, source = (
        find_class(skeleton, class_name),
        lines_of(skeleton),
        lines_of(code + "\n"),
    )
    assert node is not None
    places = {method.lineno for method in methods}
    pairs = zip(outer_functions(node), outer_functions(parse(code)), strict=True)
    for emptied, real in reversed(list(pairs)):
        if real.lineno in places:
            written = source[first_line(real) - 1 : real.end_lineno]
            lines[first_line(emptied) - 1 : emptied.end_lineno] = written
    return "".join(lines)
