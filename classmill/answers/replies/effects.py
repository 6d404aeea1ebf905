"""What a top-level statement of a reply binds, fills or shows off, read without running it."""

import ast
from collections.abc import Iterable

from classmill.extract.syntax.nodes import Definition, Function
from classmill.problems.code import Import, bound_name, first_parameter, methods_of, nodes_in
from classmill.problems.inside.places import module_level
from classmill.problems.names import at_import, free_names, read_at_import, supplied

_ASKS = frozenset("input argv stdin parse_args".split())
_SHOWS = frozenset("print pprint main testmod TextTestRunner".split())
_REGISTERS_SUBCLASSES = ("__init_subclass__", "__subclasses__", "metaclass")
_DEEPEST = 3


def bound_by(statement: ast.stmt) -> set[str]:
    """The names that it binds. A line of prose, such as "Note: this", binds none."""
    if isinstance(statement, Definition):
        return {statement.name}
    if isinstance(statement, Import):
        return set(map(bound_name, statement.names))
    if isinstance(statement, ast.AugAssign) or getattr(statement, "value", True) is None:
        return set()
    inner = [one for one in ast.iter_child_nodes(statement) if not isinstance(one, ast.stmt)]
    own = (n for one in inner if isinstance(one, ast.expr | ast.withitem) for n in ast.walk(one))
    in_loops = {n for c in nodes_in(statement, ast.comprehension) for n in ast.walk(c.target)}
    stored = (n for n in own if isinstance(n, ast.Name) and type(n.ctx) is ast.Store)
    names = {n.id for n in stored if n not in in_loops}
    return names.union(*map(bound_by, module_level(statement)))


def _root(node: ast.AST) -> str | None:
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return getattr(node, "id", None)


class Effects:
    def __init__(self, statements: Iterable[ast.stmt], node: ast.ClassDef) -> None:
        self._name = node.name
        self._defined = {one.name: one for one in statements if isinstance(one, Definition)}
        self._defined[node.name] = node

    def makes_instances(self, statement: ast.stmt) -> bool:
        """Whether it makes an instance of the class, or calls a function that does."""
        calls = (one.func for one in at_import(statement) if isinstance(one, ast.Call))
        for called in calls:
            function = self._defined.get(getattr(called, "id", ""))
            inside = nodes_in(function, ast.Call) if isinstance(function, Function) else []
            reached = called, *(call.func for call in inside)
            if any(getattr(one, "id", "") == self._name for one in reached):
                return True
        return False

    def filled_by(self, statement: ast.stmt, depth: int = _DEEPEST) -> set[str]:
        """The names whose values it may change, also through the functions that it calls."""
        if isinstance(statement, Definition):
            return self._registered_in(statement, depth)
        if getattr(statement, "value", True) is None:
            return set()
        names: set[str | None] = set(supplied(statement, self._name) - bound_by(statement))
        for one in at_import(statement):
            if isinstance(getattr(one, "ctx", None), ast.Store | ast.Del):
                names.add(None if isinstance(one, ast.Name) else _root(one))
            elif isinstance(one, ast.Expr) and isinstance(call := one.value, ast.Call):
                names |= self._filled_by_call(call.func, call.args, depth)
        return set(filter(None, names))

    def _registered_in(self, node: Definition, depth: int) -> set[str]:
        names: set[str | None] = set()
        for decorator in node.decorator_list:
            called = decorator.func if isinstance(decorator, ast.Call) else decorator
            given = decorator.args if isinstance(decorator, ast.Call) else []
            if _root(called) in self._defined or "regist" in ast.dump(called):
                names |= self._filled_by_call(called, given, depth)
        for base in getattr(node, "bases", ()):
            parent = self._defined.get(getattr(base, "id", ""))
            if parent and any(word in ast.dump(parent) for word in _REGISTERS_SUBCLASSES):
                names.add(parent.name)
        return set(filter(None, names))

    def _filled_by_call(
        self, called: ast.expr, given: list[ast.expr], depth: int
    ) -> set[str | None]:
        root, arguments = _root(called), {getattr(one, "id", None) for one in given}
        function = self._defined.get(root or "")
        if isinstance(called, ast.Attribute) and isinstance(function, ast.ClassDef):
            is_direct = isinstance(called.value, ast.Name)
            if not is_direct and isinstance(called.value, ast.Call):
                return set()  # it is an instance that changes
            function = methods_of(function).get(called.attr) if is_direct else None
        elif isinstance(function, ast.ClassDef):
            return set()
        if not isinstance(function, Function):
            return {root}
        if isinstance(called, ast.Attribute) and function.name != called.attr:
            return {root}
        if not depth:
            return set()
        inner = (one for one in nodes_in(function, ast.stmt) if not hasattr(one, "body"))
        filled = set[str]().union(*(self.filled_by(one, depth - 1) for one in inner))
        declared = {name for one in nodes_in(function, ast.Global) for name in one.names}
        found: set[str | None] = {*declared, *filled & free_names(function)}
        if isinstance(called, ast.Attribute) and first_parameter(function) in filled:
            found.add(root)
        if filled.intersection(one.arg for one in nodes_in(function, ast.arg)):
            found |= arguments
        return found


def _words_of(statement: ast.stmt) -> set[str | None]:
    """What it calls or indexes. A table may hold `print` without printing."""
    nodes = (one for one in at_import(statement) if isinstance(one, ast.Call | ast.Subscript))
    used = (getattr(one, "func", None) or getattr(one, "value", None) for one in nodes)
    parts = (part for one in used if one for part in ast.walk(one))
    return {getattr(one, "id", None) or getattr(one, "attr", None) for one in parts}


def asks_a_user(statement: ast.stmt) -> bool:
    is_for_a_script = isinstance(statement, ast.If) and "__name__" in read_at_import(statement.test)
    return is_for_a_script or not _ASKS.isdisjoint(_words_of(statement))


def shows_off(statement: ast.stmt) -> bool:
    """Whether it talks to a user, or runs tests. A guarded import may print a warning."""
    prints = not _SHOWS.isdisjoint(_words_of(statement)) and not nodes_in(statement, ast.alias)
    return prints or asks_a_user(statement)


def is_stray(statement: ast.stmt) -> bool:
    """Words that happen to parse: a file's name, "Note: this", or "it is O(n)"."""
    if not isinstance(statement, ast.Expr):
        return isinstance(statement, ast.AnnAssign) and statement.value is None
    acts = isinstance(statement.value, ast.Call | ast.Constant | ast.Tuple | ast.ListComp)
    return not (acts and (nodes_in(statement, ast.Call) or not nodes_in(statement, ast.Name)))
