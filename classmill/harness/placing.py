"""Put an answer in its class's place in a file, and keep every other byte of that file."""

import ast
import copy
from collections.abc import Mapping
from functools import cached_property

from classmill.extract.syntax.decode import decode, encoding_of
from classmill.extract.syntax.nodes import is_string_statement
from classmill.extract.syntax.parse import parse
from classmill.extract.syntax.unparse import unparse
from classmill.extract.text import SourceText
from classmill.problems.code import (
    Function,
    find_class,
    first_line,
    indented,
    lines_of,
    module_level,
    names_assigned_in,
    top_level,
    tree_of,
)
from classmill.problems.names import free_names, read_at_import, supplied

_Import = ast.Import | ast.ImportFrom


class ProjectFile:
    def __init__(self, data: bytes) -> None:
        self.text, self._lines = decode(data), data.splitlines(keepends=True)
        self._encoding = encoding_of(b"\n".join(data.splitlines()[:2])).removesuffix("-sig")
        self._newline = self._lines[0][len(self._lines[0].rstrip(b"\r\n")) :] or b"\n"
        self._source, self.module = SourceText(self.text), tree_of(self.text) or ast.Module([], [])

    @cached_property
    def _dumps(self) -> dict[ast.stmt, str]:
        return {node: ast.dump(node) for node in module_level(self.module)}

    def class_at(self, line: int) -> ast.ClassDef | None:
        """Also under `if` or `try`, but in no class or function."""
        classes = (node for node in module_level(self.module) if isinstance(node, ast.ClassDef))
        return next((node for node in classes if node.lineno == line), None)

    def around(self, line: int) -> tuple[str, str]:
        """The text above the class on that line, with its indent, and the text below."""
        node, lines = self.class_at(line), lines_of(self.text)
        assert node is not None
        above = "".join(lines[: first_line(node) - 1]) + self._source.indent(line)
        return above, "".join(lines[node.end_lineno :])

    def with_code(
        self, codes: Mapping[int, str], at_the_top: str = "", at_the_end: str = ""
    ) -> bytes:
        """Each code is valid Python, and takes the place of the class on that line."""
        lines = self._lines.copy()
        bom = lines[0][:3] if lines[0].startswith("\ufeff".encode()) else b""
        lines[0] = lines[0].removeprefix(bom)
        for line in sorted(codes, reverse=True):
            node = self.class_at(line)
            assert node is not None
            text = indented(codes[line], self._source.indent(line))
            lines[first_line(node) - 1 : node.end_lineno] = [self._encoded(text)]
        if at_the_top:
            lines.insert(self._first_free_line(), self._encoded(at_the_top))
        if at_the_end:
            lines.append(self._encoded(f"\n{at_the_end}"))
        return bom + b"".join(lines)

    def _encoded(self, text: str) -> bytes:
        # In a string, an escape is the character that the file's encoding lacks.
        return f"{text}\n".encode(self._encoding, "backslashreplace").replace(b"\n", self._newline)

    def _first_free_line(self) -> int:
        """Below the docstring and any `from __future__`."""
        body = self.module.body
        start = next(
            n for n in body if not (_is_future(n) or (n is body[0] and is_string_statement(n)))
        )
        return first_line(start) - 1

    def with_answer(self, line: int, answer: str, prelude: str = "") -> bytes:
        """Its imports and helpers stand around the class, and replace nothing of the file's."""
        original, tree = self.class_at(line), tree_of(answer)
        assert original is not None
        assert tree is not None
        name, others = original.name, [n for n in module_level(self.module) if n is not original]
        own, source = find_class(answer, name), SourceText(answer)
        assert own is not None
        holder = next(node for node in tree.body if own in top_level([node]))
        repeated = {self._dumps[node] for node in others}
        imported = {k: v for node in others for k, v in _imports_of(node).items()}
        defined = {one for node in others for one in _bound_by(node)}
        defined -= {name, *imported}  # as after `except ImportError: json = None`
        # The same name for another import would change what the rest of the file means by it.
        renamed = {
            bound: f"{bound}_of_the_answer"
            for node in tree.body
            for bound, origin in _imports_of(node).items()
            if imported.get(bound, origin) != origin
        }
        # A helper below the class may be made from what the file defines further down.
        later = {one for node in others if node.lineno > line for one in _bound_by(node)}
        later -= {one for node in others if node.lineno < line for one in _bound_by(node)}
        top, end, kept = [], list[str](), [prelude] if prelude else []
        for node in (own if one is holder else one for one in tree.body):
            if _is_future(node) or "*" in _imports_of(node):
                top.append(unparse(node))
            elif isinstance(node, _Import):
                kept += _new_imports(node, defined, renamed)
            elif node is own or not (
                ast.dump(node) in repeated or _replaces(node, name, {*defined, *imported})
            ):
                text = source.statement(node)
                must_wait = node.lineno > own.lineno and bool(read_at_import(node) & later)
                later |= _bound_by(node) if must_wait else set()
                (end if must_wait else kept).append(_with_names(text, renamed) if renamed else text)
            elif ast.dump(node) not in repeated:  # an import may have been added to a `try`
                inner = (one for one in module_level(node) if isinstance(one, _Import))
                new = (one for one in inner if ast.dump(one) not in repeated)
                lines = (text for one in new for text in _new_imports(one, defined, renamed))
                kept += (f"try:\n    {text}\nexcept ImportError:\n    pass" for text in lines)
        top.sort(key=lambda text: "__future__" not in text)
        return self.with_code({line: "\n".join(kept)}, "\n".join(top), "\n".join(end))


def _is_future(node: ast.stmt) -> bool:
    return isinstance(node, ast.ImportFrom) and node.module == "__future__"


def _replaces(node: ast.stmt, class_name: str, taken: set[str]) -> bool:
    """A draft of the class counts too. So does setting an attribute of what the file has."""
    assigned = supplied(node, class_name) if isinstance(node, ast.Assign) else _bound_by(node)
    return getattr(node, "name", None) == class_name or bool(assigned & taken)


def _bound_by(node: ast.stmt) -> set[str]:
    """But for its imports."""
    if isinstance(node, Function | ast.ClassDef):
        return {node.name}
    inside = list(module_level(node))
    return (
        set().union(*map(_bound_by, inside))
        if inside
        else names_assigned_in(node) & supplied(node, "")
    )


def _imports_of(node: ast.AST) -> dict[str, str]:
    """What each name that it binds stands for."""
    if isinstance(node, ast.Import):
        tops = ((one, one.name.partition(".")[0]) for one in node.names)
        return {one.asname or top: one.name if one.asname else top for one, top in tops}
    if isinstance(node, ast.ImportFrom):
        module = "." * node.level + (node.module or "")
        return {one.asname or one.name: f"{module}:{one.name}" for one in node.names}
    return {}


def _new_imports(node: _Import, defined: set[str], renamed: dict[str, str]) -> list[str]:
    """The file's own may stand under `if TYPE_CHECKING`, so the same import is made again."""
    found = []
    for alias in node.names:
        one = copy.copy(node)
        one.names = [alias]
        (bound,) = _imports_of(one)
        if bound in renamed and (alias.asname or "." not in alias.name):
            one.names = [ast.alias(alias.name, renamed[bound])]
        elif bound in renamed:  # `as` would bind the submodule
            found.append(f"{renamed[bound]} = __import__({alias.name!r})")
            continue
        elif bound in defined:
            continue
        found.append(unparse(one))
    return found


def _with_names(text: str, renamed: dict[str, str]) -> str:
    class Renaming(ast.NodeTransformer):
        def __init__(self, names: Mapping[str, str]) -> None:
            self._names = names

        def visit(self, node: ast.AST) -> ast.AST:
            if isinstance(node, ast.Name):
                node.id = self._names.get(node.id, node.id)
            elif isinstance(node, Function):
                free = free_names(node) - {n for one in ast.walk(node) for n in _imports_of(one)}
                return Renaming({k: v for k, v in self._names.items() if k in free}).generic_visit(
                    node
                )
            return self.generic_visit(node)

    return unparse(Renaming(renamed).visit(parse(text)))
