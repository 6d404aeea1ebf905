"""Find the class in a model's reply. Whole statements are chosen, and none is ever changed."""

import ast
import html
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from classmill.answers.replies.marks import ends_of_turns, without_margins, without_thinking
from classmill.answers.replies.parts import json_objects, parts_of
from classmill.answers.replies.program import program_of
from classmill.answers.replies.scanning import modules_in, python_in
from classmill.core.textfiles import encodable, with_plain_lines
from classmill.extract.syntax.nodes import Function
from classmill.extract.syntax.unparse import unparse
from classmill.problems.code import is_empty, methods_of, names_assigned_in, top_level, tree_of

# Each is parsed, so these bound the time that one reply can take.
_MOST_PIECES, _MOST_TURNS, _MOST_IMPORTS = 12, 4, 50
_IMPORT = re.compile(r"^(?:from [\w.]+ )?import [\w., ]+$", re.M)
_HTML = re.compile(r"<code class=[^>]{0,60}>([^<]*)</code>")
_FROM_FIELDS = ("__init__", "__eq__", "__repr__")


class _Version(NamedTuple):
    part: int
    code: str  # with what stands around it
    node: ast.ClassDef | None  # if it parses
    written: float  # methods


def find_code(reply: str, class_name: str, methods: Collection[str], used: Collection[str]) -> str:
    """The reply's program. `methods` are those to write, and `used` the names that tests use."""
    reply, readings = encodable(with_plain_lines(reply)), list[tuple[list[str], _Version | None]]()
    definition = re.compile(rf"^[ \t]*class[ \t]+{re.escape(class_name)}[ \t]*[(:\[]", re.M)
    for text in _readings(reply, class_name, definition):
        parts = [text] if text is reply and tree_of(text) else parts_of(text)
        versions = list(_versions(parts, class_name, methods, definition))
        is_last_open = not parts[-1].strip() and not text.rstrip().endswith("```")
        readings.append((parts, best := _best(versions, is_last_open)))
        if best and best.node and best.written >= len(set(methods) - {"__init__"}) > 0:
            break
    parts, best = max(reversed(readings), key=lambda one: one[1].written if one[1] else -1)
    if best is None:
        return max(parts[1::2], key=len, default=reply)
    if best.node is None:
        return best.code
    fenced = [n for n in range(1, len(parts), 2) if n != best.part][-_MOST_PIECES:]
    earlier = [python_in(parts[n]) for n in fenced if n < best.part]
    prose = "\n".join(parts[n] for n in range(0, len(parts), 2)[-_MOST_PIECES:] if n != best.part)
    earlier.insert(0, python_in("\n".join(_IMPORT.findall(prose)[:_MOST_IMPORTS])))
    later = [python_in(parts[n]) for n in fenced if n > best.part]
    return program_of(best.code, best.node, earlier, later, used)


def _readings(reply: str, class_name: str, definition: re.Pattern[str]) -> Iterator[str]:
    """The text up to each end of a turn, as what follows a whole answer is not the answer."""
    if definition.search(reply) and tree_of(reply):
        yield reply
        return
    reply = _HTML.sub(lambda found: f"<code>{html.unescape(found[1])}</code>", reply)
    text = without_margins(without_thinking(reply), class_name)
    if not definition.search(text):
        held = "\n".join(one for found in json_objects(text) for one in _texts_in(found))
        text = held if definition.search(held) else text
    if not definition.search(text):  # it may begin on a line of prose
        text = re.sub(rf"(?<=[:.!] )(?=class {re.escape(class_name)}[(:])", "\n", text)
    first = text.find(f"class {class_name}")
    for end in [*[end for end in ends_of_turns(text) if end > first][:_MOST_TURNS], len(text)]:
        yield text[:end]


def _texts_in(value: object, depth: int = 6) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif depth and isinstance(value, dict | list):
        for one in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(one, depth - 1)


def _versions(
    parts: list[str], class_name: str, methods: Collection[str], definition: re.Pattern[str]
) -> Iterator[_Version]:
    for number in [n for n, part in enumerate(parts) if definition.search(part)][-_MOST_PIECES:]:
        for code in modules_in(parts[number], definition):
            if (tree := tree_of(code)) is None:
                # It is reported, as a syntax error, only where no other has half as much.
                names = set(re.findall(r"\bdef +(\w+)", code))
                yield _Version(number, code, None, len(names.intersection(methods)) / 2 - 0.1)
                continue
            for node in top_level(tree.body):
                if isinstance(node, ast.ClassDef) and node.name == class_name:
                    written = _written(node, tree).intersection(methods)
                    yield _Version(number, code, node, len(written))


def _is_written(method: Function) -> bool:
    last = method.body[-1]
    is_elided = isinstance(last, ast.Return) and getattr(last.value, "value", None) is ...
    return not (is_empty(method) or is_elided)


def _written(node: ast.ClassDef, module: ast.Module) -> set[str]:
    bases = {getattr(one, "id", "") for one in node.bases} - {node.name}
    parents = (one for one in module.body if isinstance(one, ast.ClassDef) and one.name in bases)
    names = {n for one in (node, *parents) for n, f in methods_of(one).items() if _is_written(f)}
    names.update(*(names_assigned_in(one) for one in node.body if isinstance(one, ast.Assign)))
    has_fields = any(isinstance(one, ast.AnnAssign) for one in node.body)
    is_record = has_fields and bool(node.decorator_list or node.bases)
    return names.union(_FROM_FIELDS if is_record else ())


def _best(versions: list[_Version], is_last_open: bool) -> _Version | None:
    """The last of the most complete: a final version beats a draft, and both an echoed prompt."""
    if is_last_open and versions[1:] and (last := versions[-1].node):
        earlier = (_bare(one.node) for one in versions[:-1] if one.node)
        if any(one.startswith(_bare(last)) and one != _bare(last) for one in earlier):
            versions = versions[:-1]  # a copy that was cut off where it happens to parse
    return max(reversed(versions), key=lambda one: one.written, default=None)


def _bare(node: ast.ClassDef) -> str:
    """Its methods' statements without the docstrings, which a second copy often adds."""
    code = [one for method in node.body if isinstance(method, Function) for one in method.body]
    values = {one for one in code if isinstance(one, ast.Expr) and type(one.value) is ast.Constant}
    return "\n".join(unparse(one) for one in code if one not in values)
