"""Parse Python 3.12 to 3.14 syntax with the `ast` of any supported interpreter.

Each newer construct is masked by older syntax that ends on the same line and column. `ast` parses
the masked text, and the constructs, parsed apart, are grafted back. The tree is the one that
Python 3.14 builds, apart from positions inside the constructs.

Offsets here count UTF-8 bytes, as `ast` columns do: the text is held with one character per byte.
"""

import ast
import keyword
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import Any

from classmill.extract.syntax import nodes
from classmill.extract.syntax.literals import (
    Field,
    Literal,
    UnterminatedError,
    end_of_line,
    plain_stand_in,
    read_literal,
    remarkable_spans,
)

_GAP = r"(?:[ \t\f]|\\\n)"
_NAME = r"[\w\x80-\xff]+"
_CONSTRUCT = re.compile(
    rf"""['"\#] | (?<![\w\x80-\xff]) (?:
        (?P<generic> (?:(?:async{_GAP}+)?def|class) {_GAP}+ {_NAME} {_GAP}* (?=\[) )
      | (?P<alias> type {_GAP}+ (?P<alias_name>{_NAME}) {_GAP}* (?=[\[=]) )
      | (?P<handler> except (?![\w\x80-\xff]) {_GAP}* \*? )
    )""",
    re.X | re.A,
)
_PUNCTUATION = re.compile(r"""[][(){}'"#,:=]""")
_QUOTE_OR_COMMENT = re.compile(r"""['"#]""")
_ESCAPE = re.compile(r"\\(?:N\{[^}]*\}|x..|u.{4}|U.{8}|[0-7]{1,3}|.)", re.S)
_LEADING_STARS = re.compile(r"(?:\s|\\\n|#.*)*(\*{0,2})", re.A)


def parse_newer(source: str) -> ast.Module:
    return _Parser(source.encode().decode("latin-1")).parse()


def _as_text(byte_characters: str) -> str:
    return byte_characters.encode("latin-1").decode()


def _blank(text: str) -> str:
    return "\\\n".join(" " * len(line) for line in text.split("\n"))


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.line_starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
        self.masks: list[tuple[int, int, str]] = []
        self.formatted_strings: list[int] = []
        # Each of these is keyed by the offset at which its statement or clause starts.
        self.type_params: dict[int, list[ast.AST]] = {}
        self.aliases: set[int] = set()
        self.exception_lists: dict[int, ast.expr] = {}

    def parse(self) -> ast.Module:
        self._find_constructs()
        pieces, offset = [], 0
        for start, end, mask in self.masks:
            pieces += [self.text[offset:start], mask]
            offset = end
        tree = ast.parse(_as_text("".join([*pieces, self.text[offset:]])))
        if self.masks:
            self._graft(tree)
        return tree

    def _find_constructs(self) -> None:
        text, offset = self.text, 0
        while found := _CONSTRUCT.search(text, offset):
            start, offset = found.span()
            if found[0] == "#":
                offset = end_of_line(text, start)
            elif found["generic"]:
                offset = self._mask_type_params(start, offset)
            elif found["handler"]:
                offset = self._mask_exception_list(start, offset)
            elif found["alias"]:
                if not keyword.iskeyword(found["alias_name"]):
                    self.aliases.add(start)
                    self.masks.append((start, start + 4, "typ."))
                    if text[offset] == "[":
                        offset = self._mask_type_params(start, offset)
            else:
                literal = read_literal(text, start)
                start, offset = literal.start, literal.end
                if literal.parts is not None:
                    self.formatted_strings.append(start)
                    self.masks.append((start, offset, plain_stand_in(text[start:offset])))

    def _outside_brackets(self, offset: int) -> Iterator[tuple[int, str]]:
        """Punctuation at the bracket depth of `offset`, the bracket that closes it included."""
        depth = 0
        while found := _PUNCTUATION.search(self.text, offset):
            at, char, offset = found.start(), found[0], found.end()
            if char in "'\"":
                offset = read_literal(self.text, at).end
            elif char == "#":
                offset = end_of_line(self.text, at)
            elif char in "([{":
                depth += 1
            elif depth:
                depth -= char in ")]}"
            else:
                yield at, char
        raise UnterminatedError

    def _mask_type_params(self, statement: int, bracket: int) -> int:
        params, start = [], bracket + 1
        marks: dict[str, int] = {}
        for at, char in self._outside_brackets(start):
            if char in ":=":
                marks.setdefault(char, at)
                continue
            if param := self._type_param(start, marks.get(":"), marks.get("="), at):
                params.append(param)
            start, marks = at + 1, {}
            if char != ",":
                break
        self.type_params[statement] = params
        self.masks.append((bracket, start, _blank(self.text[bracket:start])))
        return start

    def _type_param(self, start: int, colon: int | None, equals: int | None, end: int) -> Any:
        stars = _LEADING_STARS.match(self.text, start, end)
        assert stars is not None
        if stars.end() == end:
            return None  # after a trailing comma
        if colon and equals and equals < colon:
            colon = None
        name = self._expression(stars.end(), colon or equals or end)
        if not isinstance(name, ast.Name):
            raise SyntaxError("a type parameter must be a name")
        default = self._expression(equals + 1, end) if equals else None
        if stars[1]:
            kind = nodes.TypeVarTuple if stars[1] == "*" else nodes.ParamSpec
            return kind(name=name.id, default_value=default)
        bound = self._expression(colon + 1, equals or end) if colon else None
        return nodes.TypeVar(name=name.id, bound=bound, default_value=default)

    def _mask_exception_list(self, clause: int, start: int) -> int:
        has_comma = False
        for at, char in self._outside_brackets(start):  # noqa: B007
            has_comma |= char == ","
            if char == ":":
                break
        if not has_comma:
            return start
        self.exception_lists[clause] = self._expression(start, at)
        self.masks.append((start, at, "()" + _blank(self.text[start:at]).removeprefix("  ")))
        return at

    def _expression(self, start: int, end: int) -> ast.expr:
        return self._parse_apart(self.text[start:end], start)

    def _parse_apart(self, code: str, offset: int) -> ast.expr:
        """An expression that stands at `offset`, with its line numbers set to match."""
        try:
            node: Any = _Parser(f"({code}\n)").parse().body[0]
            node = node.value
        except SyntaxError:
            if not _LEADING_STARS.match(code)[1]:  # type: ignore[index]
                raise
            node = _Parser(f"[{code}\n]").parse().body[0]  # a starred one needs a list around it
            node = node.value.elts[0]
        first_line = bisect_right(self.line_starts, offset)
        last_line = first_line + code.count("\n")
        inner: Any
        for inner in ast.walk(node):
            if hasattr(inner, "lineno"):
                inner.lineno = min(inner.lineno + first_line - 1, last_line)
                inner.end_lineno = min(inner.end_lineno + first_line - 1, last_line)
        return node  # type: ignore[no-any-return]

    def _graft(self, tree: ast.Module) -> None:
        pending: list[Any] = [tree]
        while pending:
            parent = pending.pop()
            for field in parent._fields:
                value = getattr(parent, field, None)
                if type(value) is list:
                    value[:] = [self._restore(item, pending) for item in value]
                elif isinstance(value, ast.AST):
                    setattr(parent, field, self._restore(value, pending))
            if hasattr(parent, "lineno") and (self.type_params or self.exception_lists):
                self._complete(parent)

    def _start(self, node: Any) -> int:
        return self.line_starts[node.lineno - 1] + node.col_offset  # type: ignore[no-any-return]

    def _restore(self, node: Any, pending: list[Any]) -> Any:
        """What stood where the node stands. Its children are left in `pending`."""
        if type(node) is ast.Constant:
            start = self._start(node)
            end = self.line_starts[(node.end_lineno or 0) - 1] + (node.end_col_offset or 0)
            strings = self.formatted_strings
            if bisect_left(strings, start) < bisect_left(strings, end):
                return ast.copy_location(self._joined_string(start, end), node)
            return node
        if type(node) is ast.Assign and self._start(node) in self.aliases:
            name = ast.Name(id=getattr(node.targets[0], "attr", ""), ctx=ast.Store())
            alias = nodes.TypeAlias(name=name, type_params=[], value=node.value)
            node = ast.copy_location(alias, node)
            ast.copy_location(name, node)
        if isinstance(node, ast.AST):
            pending.append(node)
        return node

    def _complete(self, node: Any) -> None:
        start = self._start(node)
        if isinstance(node, ast.ExceptHandler) and start in self.exception_lists:
            node.type = self.exception_lists[start]
        elif isinstance(node, ast.stmt) and start in self.type_params:
            node.__dict__["type_params"] = self.type_params[start]
            if "type_params" not in node._fields:
                node.__dict__["_fields"] = (*node._fields, "type_params")

    def _joined_string(self, offset: int, end: int) -> ast.expr:
        """The node for adjacent literals of which at least one is an f-string or a t-string."""
        literals: list[Literal] = []
        while found := _QUOTE_OR_COMMENT.search(self.text, offset, end):
            if found[0] == "#":
                offset = end_of_line(self.text, found.start())
            else:
                literals.append(read_literal(self.text, found.start()))
                offset = literals[-1].end
        is_template = "t" in literals[0].prefix
        if any(("t" in one.prefix) != ("t" in other.prefix) for one, other in pairwise(literals)):
            raise SyntaxError("t-strings cannot be joined to other strings")
        values: list[Any] = []
        for literal in literals:
            if literal.parts is None:
                values.append(ast.literal_eval(_as_text(self.text[literal.start : literal.end])))
            else:
                values += self._values(literal.parts, "r" in literal.prefix, is_template)
        kind = nodes.TemplateStr if is_template else ast.JoinedStr
        return kind(values=_merge_text(values))

    def _values(self, parts: list[str | Field], raw: bool, is_template: bool) -> Iterator[Any]:
        for part in parts:
            if isinstance(part, str):
                text = _as_text(part)
                yield text if raw else _ESCAPE.sub(lambda m: ast.literal_eval(f'"{m[0]}"'), text)
                continue
            written = _without_comments(self.text[part.start : part.end])
            code, conversion = written.rstrip(" \t\f\n"), part.conversion
            if code.endswith("="):
                yield _as_text(written)
                code = code[:-1]
                conversion = conversion or ("r" if part.format_spec is None else "")
            fields: dict[str, Any] = {
                "value": self._parse_apart(code, part.start),
                "conversion": ord(conversion) if conversion else -1,
                "format_spec": None,
            }
            if part.format_spec is not None:
                spec = _merge_text(list(self._values(part.format_spec, raw, is_template=False)))
                fields["format_spec"] = ast.JoinedStr(values=spec)
            if is_template:
                yield nodes.Interpolation(str=_as_text(code).rstrip(), **fields)
            else:
                yield ast.FormattedValue(**fields)


def _without_comments(code: str) -> str:
    if "#" not in code:
        return code
    pieces, offset = [], 0
    for start, end, literal in remarkable_spans(code):
        if literal is None:
            pieces.append(code[offset:start])
            offset = end
    return "".join([*pieces, code[offset:]])


def _merge_text(values: list[Any]) -> list[ast.expr]:
    merged: list[Any] = []
    for value in values:
        if not isinstance(value, str):
            merged.append(value)
        elif merged and type(merged[-1]) is ast.Constant:
            merged[-1].value = f"{merged[-1].value!s}{value}"
        elif value:
            merged.append(ast.Constant(value=value))
    return merged
