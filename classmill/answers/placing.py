"""Put the code of a reply into its holes in a file, and keep every other byte of that file."""

import ast
import copy
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache

from classmill.extract.syntax.parse import parse
from classmill.extract.syntax.unparse import unparse
from classmill.extract.text import SourceText
from classmill.problems.code import Function, find_class, names_assigned_in, top_level, tree_of
from classmill.problems.cutting import ProjectFile, is_future, parsed_file
from classmill.problems.inside.places import Place, definitions_named, module_level
from classmill.problems.names import free_names, read_at_import, supplied

_Import = ast.Import | ast.ImportFrom


def owner_of(place: Place, module: ast.Module) -> ast.stmt | None:
    """The definition at the top of that file which is the hole, or holds it."""
    node, owners = place.node_in(module), definitions_named(module, place.name.partition(".")[0])
    return node and next(one for one in reversed(owners) if one.lineno <= node.lineno)


def definition_for(place: Place, program: ast.Module) -> ast.stmt | None:
    """The last of its name, as that is the one which stays. A method may come without its class."""
    found = definitions_named(program, place.name) or definitions_named(
        program, place.name.rpartition(".")[2]
    )
    owners = list(top_level(program.body))
    return next((one for one in reversed(found) if "." in place.name or one in owners), None)


@lru_cache(maxsize=64)
def _dumps_in(file: ProjectFile) -> dict[ast.stmt, str]:
    return {node: ast.dump(node) for node in module_level(file.module)}


def _with_members(
    file: ProjectFile, original: ast.stmt, places: Sequence[Place], program: str
) -> str:
    """The file's own class, with the program's code in its holes, and the members that are new."""
    tree, source = parse(program), SourceText(program)
    merged = ProjectFile(file.source.statement(original).encode())
    known = {name for one in module_level(original) for name in _bound_by(one)}
    theirs = find_class(program, places[0].name.partition(".")[0])
    added = (
        [source.statement(one) for one in theirs.body if _bound_by(one) - known] if theirs else []
    )
    codes = {}
    for place in places:
        old, new = place.node_in(merged.module), definition_for(place, tree)
        assert old is not None
        assert new is not None
        codes[old], added = "\n\n".join([source.statement(new), *added]), []
    return merged.with_code(codes).decode().rstrip("\n")


def placed(
    data: bytes, places: Sequence[Place], program: str, other_holes: Collection[str] = ()
) -> bytes:
    """The program's imports and helpers stand around its definition, and replace nothing.

    The places have one owner, and the program has a definition for each.
    """
    file, tree, source = parsed_file(data), tree_of(program), SourceText(program)
    assert tree is not None
    original, first = owner_of(places[0], file.module), definition_for(places[0], tree)
    assert original is not None
    assert first is not None
    holder = next(node for node in reversed(tree.body) if node.lineno <= first.lineno)
    name, line = places[0].name.partition(".")[0], original.lineno
    if places[0].name == name:
        own, own_text = first, source.statement(first)
    else:
        own, own_text = holder, _with_members(file, original, places, program)
    others = [node for node in module_level(file.module) if node is not original]
    repeated = {dump for node, dump in _dumps_in(file).items() if node is not original}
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
    top, end, kept = [], list[str](), list[str]()
    for node in (own if one is holder else one for one in tree.body):
        if is_future(node) or "*" in _imports_of(node):
            top.append(unparse(node))
        elif isinstance(node, _Import):
            kept += _new_imports(node, defined, renamed)
        elif node is own or not (
            ast.dump(node) in repeated or _replaces(node, name, {*defined, *imported, *other_holes})
        ):
            text = own_text if node is own else source.statement(node)
            must_wait = node.lineno > own.lineno and bool(read_at_import(node) & later)
            later |= _bound_by(node) if must_wait else set()
            (end if must_wait else kept).append(_with_names(text, renamed) if renamed else text)
        elif ast.dump(node) not in repeated:  # an import may have been added to a `try`
            inner = (one for one in module_level(node) if isinstance(one, _Import))
            new = (one for one in inner if ast.dump(one) not in repeated)
            lines = (text for one in new for text in _new_imports(one, defined, renamed))
            kept += (f"try:\n    {text}\nexcept ImportError:\n    pass" for text in lines)
    top.sort(key=lambda text: "__future__" not in text)
    data = file.with_code({original: "\n".join(kept)}, "\n".join(top))
    return data + file.encoded("\n".join(["", *end])) if end else data


def _replaces(node: ast.stmt, class_name: str, taken: set[str]) -> bool:
    """Whether it is a draft of the class, or binds or sets an attribute of a `taken` name."""
    assigned = supplied(node, class_name) if isinstance(node, ast.Assign) else _bound_by(node)
    return getattr(node, "name", None) == class_name or bool(assigned & taken)


def _bound_by(node: ast.stmt) -> set[str]:
    """The names that it defines or assigns. Those that it imports are not among them."""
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
