"""Dependencies inside a class: the fields and sibling methods that each method uses."""

from classmill.extract.graphs import longest_chain
from classmill.extract.records import MethodRow
from classmill.extract.scopes import ClassWalk
from classmill.extract.skeleton import signature_of
from classmill.extract.syntax.nodes import is_string_statement
from classmill.extract.text import SourceText


def method_rows(walk: ClassWalk, source: SourceText) -> list[MethodRow]:
    siblings = {method.node.name for method in walk.methods}
    properties = {method.node.name for method in walk.methods if method.kind == "property"}
    # `self.x()` reads a field if the class sets `x`. Otherwise `x` is an inherited method.
    known_fields = walk.attributes | walk.body.declared
    rows = []
    for method in walk.methods:
        node = method.node
        calls = (method.read | method.called) & siblings | method.written & properties
        calls.discard(node.name)
        rows.append(
            MethodRow(
                name=node.name,
                kind=method.kind,
                signature=signature_of(source, node),
                start_line=node.lineno,
                end_line=node.end_lineno or 0,
                has_docstring=is_string_statement(node.body[0]),
                complexity=method.complexity,
                fields_read=sorted((method.read | method.called & known_fields) - siblings),
                fields_written=sorted(method.written - properties),
                methods_called=sorted(calls),
            )
        )
    return rows


def call_depth(methods: list[MethodRow]) -> int:
    calls: dict[str, list[str]] = {}
    for method in methods:
        if method.methods_called:
            calls.setdefault(method.name, []).extend(method.methods_called)
    return longest_chain(calls) if calls else 0
