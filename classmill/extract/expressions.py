"""The expression half of the walk. Its loop is the hottest code in classmill.

The loop keeps its own stack, since a long chain of operators is deeper than Python's, and tests
exact types in order of frequency, which is several times faster than `ast.NodeVisitor`.
"""

import ast
import re
from ast import Attribute, BinOp, BoolOp, Call, Compare, Constant, Name, Subscript
from typing import Any

from classmill.extract.scopes import NEEDS_FUNCTION, Scope
from classmill.extract.stdlib import BUILTIN_NAMES
from classmill.extract.syntax import nodes
from classmill.extract.text import SourceText

_SEQUENCES = {ast.Tuple: "(", ast.List: "[", ast.Set: "{"}
_COMPREHENSIONS = (ast.ListComp, ast.GeneratorExp, ast.DictComp, ast.SetComp)
_NAME_IN_QUOTES = re.compile(r"""'[^']*'|"[^"]*"|(?<![\w.])([^\W\d]\w*)""")
# Outside annotations, strings are types only when given to these.
_TAKES_QUOTED_TYPES = frozenset({"cast", "TypeVar", "NewType", "ForwardRef", "assert_type"})
_TYPING_GENERICS = frozenset(
    "Optional Union List Dict Set FrozenSet Tuple Type Callable Sequence Mapping MutableMapping "
    "Iterable Iterator Generator Awaitable Coroutine ClassVar Generic".split()
)


class ExpressionWalker:
    def __init__(self, source: SourceText) -> None:
        self.source = source
        self.declarative_lines = bytearray(len(source.lines))
        self.branches = 0  # of the function being walked
        # The code with its layout, comments and docstrings left out: see `fingerprint.py`.
        self.tokens: list[str] = []

    def expression(self, root: ast.expr, scope: Scope) -> None:
        stack: list[Any] = [root]
        pop, push, emit = stack.pop, stack.append, self.tokens.append
        read, receivers = scope.names.add, scope.receivers
        while stack:
            node = pop()
            kind = type(node)
            if kind is Name:
                read(node.id)
                emit(node.id)
            elif kind is Constant:
                value = node.value
                if type(value) is str:
                    emit("'")
                    emit(value)
                else:
                    emit(hex(value) if type(value) is int else repr(value))
            elif kind is Attribute:
                path: tuple[str, ...] = (node.attr,)
                node = node.value
                while type(node) is Attribute:
                    path = (node.attr, *path)
                    node = node.value
                emit("." + ".".join(path))
                if type(node) is Name:
                    name = node.id
                    read(name)
                    emit(name)
                    if name in receivers:
                        receivers[name].read.add(path[0])
                    else:
                        scope.paths.add((name, *path))
                else:
                    push(node)
            elif kind is Call:
                function = node.func
                emit(f"call {len(node.args)}")
                stack += node.args
                for keyword in node.keywords:
                    emit(f"{keyword.arg}=")
                    push(keyword.value)
                name = function.id if type(function) is Name else getattr(function, "attr", "")
                if name in _TAKES_QUOTED_TYPES:
                    self._quoted_arguments(name, node, scope)
                holder = function.value if type(function) is Attribute else None
                if type(holder) is Name and holder.id in receivers:
                    receivers[holder.id].called.add(name)
                    emit("." + name)
                    push(holder)
                else:
                    push(function)
            elif kind is Subscript:
                emit("[]")
                push(node.slice)
                node = node.value
                push(node)
                if nodes.last_name(node) in _TYPING_GENERICS:
                    self.quoted_names(stack[-2], scope)
            elif kind is BinOp:
                emit(" " + type(node.op).__name__)
                push(node.left)
                push(node.right)
            elif kind in _SEQUENCES:
                emit(f"{_SEQUENCES[kind]}{len(node.elts)}")
                stack += node.elts
            elif kind is Compare:
                for operator in node.ops:
                    emit(" " + type(operator).__name__)
                push(node.left)
                stack += node.comparators
            elif kind is ast.UnaryOp:
                emit(" " + type(node.op).__name__)
                push(node.operand)
            elif kind is BoolOp:
                emit(f" {type(node.op).__name__} {len(node.values)}")
                stack += node.values
            elif kind is ast.Dict:
                emit(f"{{:{len(node.keys)}")
                stack += node.keys
                stack += node.values
            elif node is None:
                emit("-")
            else:
                emit(" " + kind.__name__)
                stack += self._rare(node, scope)

    def _rare(self, node: Any, scope: Scope) -> list[Any]:
        """Handle a less common expression, and return the parts that are still to be walked."""
        kind = type(node)
        if kind is ast.JoinedStr or kind is nodes.TemplateStr:
            return self._formatted_string(node)
        if kind is ast.IfExp:
            self.branches += 1
            return [node.test, node.body, node.orelse]
        if kind is ast.Slice:
            return [node.lower, node.upper, node.step]
        if kind in _COMPREHENSIONS:
            self._comprehension(node, scope)
        elif kind is ast.Lambda:
            self._lambda(node, scope)
        elif kind is ast.NamedExpr:
            self.expression(node.value, scope)
            self.target(node.target, scope.home)
        else:
            if kind is not ast.Starred:
                scope.names.add(NEEDS_FUNCTION)
            return [node.value]
        return []

    def _formatted_string(self, node: Any) -> list[Any]:
        # Interpreters split the literal text differently, so it is joined into one token.
        text, parts = "", []
        for value in node.values:
            if type(value) is Constant:
                text += str(value.value)
            elif type(value) is ast.JoinedStr:
                parts.append(value)
            else:
                text += f"\1{value.conversion}\1"
                parts += [value.value, value.format_spec]
        self.tokens.append("f'" + text)
        return parts

    def _comprehension(self, node: Any, scope: Scope) -> None:
        inner = Scope(scope.receivers, scope.home)
        for result in (node.key, node.value) if type(node) is ast.DictComp else (node.elt,):
            self.expression(result, inner)
        for position, generator in enumerate(node.generators):
            self.tokens.append(f"for {generator.is_async} {len(generator.ifs)}")
            for target in target_leaves(generator.target):
                if type(target) is not Name:
                    self.expression(target, inner)
                    continue
                self.tokens.append(target.id)
                inner.bound.add(target.id)
                if target.id not in scope.home.declared:
                    scope.home.declared.add(target.id)
                    if target.id not in inner.names and target.id not in inner.later:
                        self.declarative_lines[target.lineno] = 1
            self.expression(generator.iter, inner if position else scope)
            for condition in generator.ifs:
                self.expression(condition, inner)
        self._leave_expression_scope(inner, scope)

    def _lambda(self, node: ast.Lambda, scope: Scope) -> None:
        branches = self.branches
        for default in (*node.args.defaults, *node.args.kw_defaults):
            if default is not None:
                self.expression(default, scope)
        parameters = [parameter.arg for parameter in parameters_of(node.args)]
        self.tokens.append(",".join(["", *parameters]))
        inner = Scope({k: v for k, v in scope.receivers.items() if k not in parameters})
        inner.bound.update(parameters)
        inner.declared.update(parameters)
        self.expression(node.body, inner)
        self._leave_expression_scope(inner, scope)
        self.branches = branches

    @staticmethod
    def _leave_expression_scope(inner: Scope, scope: Scope) -> None:
        bound = inner.bound
        bound.add(NEEDS_FUNCTION)
        scope.later |= (inner.names | inner.later) - bound
        scope.optional |= inner.optional
        scope.paths.update([path for path in inner.paths if path[0] not in bound])

    def annotation(self, node: ast.expr, scope: Scope) -> None:
        if type(node) is Name:
            scope.hinted.add(node.id)
            self.tokens.append(node.id)
            return
        names, scope.names = scope.names, scope.hinted
        self.expression(node, scope)
        scope.names = names
        self.quoted_names(node, scope)

    def quoted_names(self, root: ast.expr, scope: Scope) -> None:
        """Note the names in the quoted parts of a type."""
        stack: list[Any] = [root]
        while stack:
            node = stack.pop()
            kind = type(node)
            if kind is Constant:
                if type(node.value) is str:
                    scope.optional.update(filter(None, _NAME_IN_QUOTES.findall(node.value)))
            elif kind is Subscript:
                generic = nodes.last_name(node.value)
                if generic == "Annotated" and type(node.slice) is ast.Tuple:
                    stack += node.slice.elts[:1]
                elif generic != "Literal":
                    stack.append(node.slice)
            elif kind is ast.Tuple or kind is ast.List:
                stack += node.elts
            elif kind is BinOp:
                stack += (node.left, node.right)

    def _quoted_arguments(self, function: str, call: Call, scope: Scope) -> None:
        types = call.args[:1] if function in ("cast", "ForwardRef") else call.args[1:]
        for argument in (*types, *(keyword.value for keyword in call.keywords)):
            self.quoted_names(argument, scope)

    def target(self, root: ast.expr, scope: Scope) -> bool:
        """Bind an assignment's target. True if that declares a new name, as Understand sees it."""
        declares = False
        for node in target_leaves(root) if type(root) in _SEQUENCES else (root,):
            if type(node) is Name:
                is_new = self.bind_name(node.id, scope)
            elif (
                type(node) is Attribute
                and type(node.value) is Name
                and node.value.id in scope.receivers
            ):
                is_new = self._bind_attribute(node.value.id, node.attr, scope)
            else:
                self.expression(node, scope)
                continue
            if is_new:
                self.declarative_lines[node.lineno] = declares = True
        return declares

    def bind_name(self, name: str, scope: Scope) -> bool:
        self.tokens.append(name)
        scope.bind(name)
        if name in scope.declared:
            return False
        scope.declared.add(name)
        return scope.owner is None or name not in BUILTIN_NAMES

    def _bind_attribute(self, receiver: str, name: str, scope: Scope) -> bool:
        self.tokens += ("." + name, receiver)
        scope.names.add(receiver)
        method = scope.receivers[receiver]
        method.written.add(name)
        owner = method.owner
        is_new = name not in owner.attributes and name not in owner.body.declared
        owner.attributes.add(name)
        owner.instance_variables += is_new and method.kind != "class"
        return is_new


def parameters_of(arguments: ast.arguments) -> list[ast.arg]:
    found = arguments.posonlyargs + arguments.args
    if arguments.vararg:
        found.append(arguments.vararg)
    found += arguments.kwonlyargs
    if arguments.kwarg:
        found.append(arguments.kwarg)
    return found


def target_leaves(target: ast.expr) -> list[ast.expr]:
    if isinstance(target, ast.Tuple | ast.List):
        return [leaf for element in target.elts for leaf in target_leaves(element)]
    return target_leaves(target.value) if type(target) is ast.Starred else [target]
