"""Share out a reply that holds several files among the definitions that it was asked for."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from posixpath import basename, dirname, join, normpath
from typing import NamedTuple

from classmill.answers.replies.marks import without_thinking
from classmill.answers.replies.parts import begin_in_strings, parts_of
from classmill.core.textfiles import encodable
from classmill.extract.text import SourceText
from classmill.problems.code import (
    Function,
    Import,
    is_empty,
    outer_functions,
    statements_of,
    tree_of,
)
from classmill.problems.inside.places import DEFINITIONS

_PATH = r"[\w./\\-]*\w\.py\b"
_HEADING = re.compile(rf"(?mi)^(?=#[^\w\n]*(?:(?:file|path)\W+)?{_PATH}[^\w\n]*$)")
_BARE_PATH = re.compile(rf"(?m)^(?=[*`]*{_PATH}[*`:]* *$)")
_IMPORT = re.compile(r"(?m)^[ \t]*(?:from|import) .*")
_LONGEST_LEAD = 400  # characters above a block, in which its path is looked for
_SETS_UP = (*DEFINITIONS, ast.Import, ast.ImportFrom, ast.Assign, ast.AnnAssign, ast.Try, ast.If)

# By file, and then by top-level definition: the names under which a reply may give that.
Wanted = Mapping[str, Mapping[str, Sequence[str]]]


class _Block(NamedTuple):
    code: str
    path: str | None  # that the reply gives for it
    names: set[str]  # that it defines
    label: str  # the last path above it, as it is written


class _Statement(NamedTuple):
    node: ast.stmt
    text: str


class ReplyFiles(NamedTuple):
    # For each definition that the reply has: its code, with the imports and helpers beside it.
    programs: dict[tuple[str, str], str]
    modules: dict[str, str]  # by path, the files outside the cut that it gives and imports


def files_in(reply: str, wanted: Wanted) -> ReplyFiles:
    apart = _imported_modules(every := list(_blocks_in(reply, wanted)), wanted)
    blocks, found = _by_file([one for one in every if one not in apart], wanted), {}
    for path, owners in wanted.items():
        own = _shared_out(_statements_of(blocks[path]), owners)
        for owner, names in owners.items():
            broken = (one for one in blocks[path] if one.names & {*names} and not tree_of(one.code))
            if code := own.get(owner) or next((one.code for one in broken), None):
                found[path, owner] = code
    return ReplyFiles(found, {_whole_path(one.label, wanted): one.code for one in apart})


def _imported_modules(blocks: list[_Block], wanted: Wanted) -> list[_Block]:
    holes = {name for owners in wanted.values() for own in owners.values() for name in own}
    lines = (line for one in blocks for line in _IMPORT.findall(one.code))
    imported = set(re.findall(r"\w+", " ".join(lines)))
    return [
        one
        for one in blocks
        if basename(one.label).removesuffix(".py") in imported
        and not (_path_in(one.label, wanted) or one.names & holes)
    ]


def _whole_path(label: str, wanted: Wanted) -> str:
    """A reply may leave out folders at the start, such as `src`."""
    folders = (dirname(path) for path in wanted)
    end = f"/{dirname(label)}" if "/" in label else ""
    beside = next((one for one in folders if f"/{one}".endswith(end)), dirname(label))
    return join(beside, basename(label))


def _blocks_in(reply: str, wanted: Wanted) -> Iterator[_Block]:
    said = encodable(without_thinking(reply))
    parts = ["", said] if tree_of(said) else parts_of(said)
    if parts[1:] in ([], [said]):  # without fences, a path may stand on a line of its own
        parts = ["", _with_paths_as_comments(said)]
    for lead, block in zip(parts[::2], parts[1::2], strict=False):
        for number, code in enumerate(filter(str.strip, _HEADING.split(block))):
            heading = code.partition("\n")[0] if _HEADING.match(code) else ""
            above = heading or ("" if number else lead[-_LONGEST_LEAD:])
            names = set(re.findall(r"(?m)^(?:class|def|async def) +(\w+)", code))
            label = normpath(["", *re.findall(_PATH, above)][-1].replace("\\", "/"))
            yield _Block(code, _path_in(above, wanted), names, label)


def _with_paths_as_comments(text: str) -> str:
    lines = text.split("\n")
    return "\n".join(
        line if is_text else _BARE_PATH.sub("# ", line)
        for line, is_text in zip(lines, begin_in_strings(lines), strict=True)
    )


def _path_in(text: str, wanted: Wanted) -> str | None:
    """The last file of the cut that the text names, by its whole path or by an end of that."""
    for named in reversed(re.findall(_PATH, text)):
        end = "/" + named.replace("\\", "/").removeprefix("./")
        whole = [path for path in wanted if end.endswith(f"/{path}")]
        if own := whole or [path for path in wanted if f"/{path}".endswith(end)]:
            return max(own, key=len) if whole or not own[1:] else None
    return None


def _by_file(blocks: list[_Block], wanted: Wanted) -> dict[str, list[_Block]]:
    """A block goes to the files of its definitions. Among namesakes, its path or its turn tells."""
    names = {path: {n for own in owners.values() for n in own} for path, owners in wanted.items()}
    found: dict[str, list[_Block]] = {path: [] for path in wanted}
    imports, helpers = list[_Block](), list[_Block]()  # with no place of their own
    for block in blocks:
        paths: dict[str, None] = {}
        for name in sorted(block.names):
            holders = [path for path in wanted if name in names[path]]
            lacking = [p for p in holders if not any(name in one.names for one in found[p])]
            chosen = [block.path] if block.path in holders else lacking or holders[::-1]
            paths |= dict.fromkeys(filter(None, chosen[:1]))
        if not paths and block.names and block.path:
            found[block.path].append(block)
        elif not paths and block.names:
            helpers.append(block)
        elif not paths and _only_imports(block.code):
            imports.append(block)
        for path in paths:
            found[path] += [*imports, block]
        imports = [] if paths else imports
    order = {id(block): number for number, block in enumerate(blocks)}
    return {
        path: sorted([*own, *_used_by(own, helpers)], key=lambda one: order[id(one)])
        for path, own in found.items()
    }


def _used_by(blocks: list[_Block], helpers: list[_Block]) -> list[_Block]:
    """The rest may be code that the reply only quotes, which would not load in this file."""
    used, new = list[_Block](), blocks
    while new:
        words = {word for one in new for word in re.findall(r"\w+", one.code)}
        new, helpers = (
            [h for h in helpers if bool(h.names & words) is side] for side in (True, False)
        )
        used += new
    return used


def _only_imports(code: str) -> bool:
    return tree_of(code) is not None and all(isinstance(n, Import) for n in statements_of(code))


def _written(node: ast.stmt) -> int:
    functions = [node] if isinstance(node, Function) else outer_functions(node)
    return sum(not is_empty(one) for one in functions)


def _statements_of(blocks: list[_Block]) -> list[_Statement]:
    """Without demonstrations. Of two blocks' versions, the later stays, unless it has less."""
    found: list[_Statement] = []
    for block in blocks:
        if (tree := tree_of(block.code)) is None:
            continue
        source, earlier = SourceText(block.code), list(found)
        for node in tree.body:
            is_main = isinstance(node, ast.If) and "__main__" in ast.dump(node.test)
            if is_main or not isinstance(node, _SETS_UP):
                continue
            name = getattr(node, "name", "")
            drafts = [one for one in earlier if name and getattr(one.node, "name", "") == name]
            if all(_written(one.node) <= _written(node) for one in drafts):
                found = [one for one in found if one not in drafts]
                found.append(_Statement(node, source.statement(node)))
    return found


def _shared_out(
    statements: list[_Statement], owners: Mapping[str, Sequence[str]]
) -> dict[str, str]:
    """Each definition gets every import, and what stands between it and the one before it."""
    by_name = {name: owner for owner, names in owners.items() for name in (*names, owner)}
    imports = [one.text for one in statements if isinstance(one.node, Import)]
    texts: dict[str, list[str]] = {}
    waiting, last = list[str](), None
    for one in (one for one in statements if not isinstance(one.node, Import)):
        waiting.append(one.text)
        if owner := by_name.get(getattr(one.node, "name", "")):
            texts.setdefault(last := owner, []).extend(waiting)
            waiting = []
    if last:
        texts[last] += waiting
    return {owner: "\n".join([*imports, *own]) + "\n" for owner, own in texts.items()}
