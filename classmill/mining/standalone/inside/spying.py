"""Note how other code constructs and calls some classes. Only the calls are kept, not results."""

from __future__ import annotations

import ast
import collections
import enum
import functools
import inspect
import io
import itertools
import textwrap
import threading
import types
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from classmill.mining.standalone.inside.values import Unwritable, Writer

# Target, owner, name, arguments, keywords and kind, as `steps.Step` has them.
Step = list[Any]
_NOT_WRAPPED = frozenset(
    "__del__ __getattribute__ __init_subclass__ __class_getitem__ __set_name__ __reduce__ "
    "__reduce_ex__ __getstate__ __setstate__ __getnewargs__ __sizeof__ __dir__ __get__ __set__ "
    "__delete__ __subclasshook__".split()
)
_MOST_STEPS, _MOST_OF_A_METHOD, _MOST_OBJECTS = 30, 6, 40


class CallHistory:
    def __init__(self, variable: str, kind: type, value: Any) -> None:
        self.variable, self.kind = variable, kind
        self.value = value  # so that its id is not given to another object
        self.steps: list[Step] = []
        self.calls: collections.Counter[str] = collections.Counter()


class _ArgumentWriter(Writer):
    """Objects of the watched classes become variables. Other objects get a stand-in."""

    def __init__(self, spy: Spy, module: str) -> None:
        super().__init__(module)
        self._spy = spy
        self.needed: list[Step] = []

    def other(self, value: Any, depth: int) -> str:
        history = self._spy.history_of(value, self.module)
        if history is not None:
            self.needed += history.steps
            return history.variable
        if isinstance(value, types.FunctionType):
            return _as_lambda(value)
        if isinstance(value, BaseException) and self.named(type(value)):
            return f"{self.named(type(value))}(*{self.expression(value.args, depth + 1)})"
        kind: Any
        for kind in (str, bytes, int, float, dict, list, tuple, set):
            if isinstance(value, kind) and not hasattr(value, "_fields"):
                return self.expression(kind(value), depth + 1)
        if isinstance(value, collections.abc.MappingView):
            return self.container(list(value), depth)  # type: ignore[call-overload]
        if type(value) is object:
            return "object()"
        if depth > 2 or callable(value) or isinstance(value, collections.abc.Iterator):
            raise Unwritable
        fields = []
        for name in list(getattr(value, "_fields", None) or getattr(value, "__dict__", ()))[:12]:
            with suppress(Unwritable):
                if name.isidentifier() and not name.startswith("_"):
                    fields.append(f"{name}={self.expression(getattr(value, name), depth + 2)}")
        if not fields:
            raise Unwritable
        return f"types_.SimpleNamespace({', '.join(fields)})"


@functools.lru_cache(maxsize=2_000)
def _lambda_source(code: types.CodeType) -> str | None:
    with suppress(OSError, SyntaxError, TypeError, ValueError, AttributeError, IndexError):
        lines, _ = inspect.getsourcelines(code)
        text = textwrap.dedent("".join(lines))
        if code.co_name != "<lambda>":
            function: Any = ast.parse(text).body[0]
            body = [node for node in function.body if not isinstance(node, ast.Pass)]
            if body[1:] or (body and not isinstance(body[0], ast.Return)):
                return None
            for argument in function.args.args:
                argument.annotation = None
            result = body[0].value if body else ast.Constant(None)
            return ast.unparse(ast.Lambda(function.args, result))
        start = text.index("lambda")
        for end in range(min(len(text), start + 200), start, -1):
            with suppress(SyntaxError):
                if isinstance(ast.parse(text[start:end], mode="eval").body, ast.Lambda):
                    return " ".join(text[start:end].partition("#")[0].split())
    return None


def _as_lambda(function: types.FunctionType) -> str:
    source = None if function.__closure__ else _lambda_source(function.__code__)
    if source is None:
        raise Unwritable
    return f"({source})"


class Spy:
    def __init__(self) -> None:
        self.watched: dict[type, str] = {}  # the class's id, or nothing if it is only context
        self.histories: dict[int, CallHistory] = {}
        self._objects: collections.Counter[type] = collections.Counter()
        self._busy: set[int] = set()  # the objects and classes that one of their methods has now
        self._is_writing = False
        self._numbers = itertools.count()
        self._thread = threading.get_ident()

    def _ignores(self, target: Any) -> bool:
        """The order of other threads' calls is a matter of chance."""
        return threading.get_ident() != self._thread or self._is_writing or id(target) in self._busy

    def watch(self, kind: Any, class_id: str) -> None:
        if not isinstance(kind, type):
            return
        self.watched[kind] = class_id
        members = dict(vars(kind))
        sets_plainly = not any("__setattr__" in vars(base) for base in kind.__mro__[:-1])
        if "__getattr__" not in members and sets_plainly:
            members["__setattr__"] = object.__setattr__
        for name, member in members.items():
            is_private = name.startswith("_") and not name.endswith("__")
            if not is_private and name not in _NOT_WRAPPED and not issubclass(kind, enum.Flag):
                wrapped = self._wrapped(kind, name, member)
                with suppress(Exception):
                    if wrapped is not None:
                        type.__setattr__(kind, name, wrapped)

    def _wrapped(self, kind: type, name: str, member: Any) -> Any:
        if isinstance(member, (staticmethod, classmethod)):
            if name == "__new__" and issubclass(kind, enum.Enum):
                return None
            skipped = isinstance(member, classmethod) or name == "__new__"
            return type(member)(self._of_class(kind, name, member.__func__, skipped))
        if type(member) is property and member.fget is not None:
            return member.getter(self._of_object(name, member.fget, "get"))
        if isinstance(member, types.FunctionType) or member is object.__setattr__:
            return None if inspect.iscoroutinefunction(member) else self._of_object(name, member)
        return None

    def _of_object(self, name: str, function: Any, how: str = "call") -> Callable[..., Any]:
        @functools.wraps(function)
        def wrapper(*arguments: Any, **keywords: Any) -> Any:
            if not arguments or self._ignores(arguments[0]):
                return function(*arguments, **keywords)
            self._note(self._note_call, arguments[0], name, arguments[1:], keywords, how, wrapper)
            self._busy.add(id(arguments[0]))
            try:
                return function(*arguments, **keywords)
            finally:
                self._busy.discard(id(arguments[0]))

        return wrapper

    def _of_class(self, kind: type, name: str, function: Any, skipped: int) -> Callable[..., Any]:
        @functools.wraps(function)
        def wrapper(*arguments: Any, **keywords: Any) -> Any:
            if self._ignores(kind):
                return function(*arguments, **keywords)
            history = self._note(self._begin, kind, None, name, arguments[skipped:], keywords)
            self._busy.add(id(kind))
            try:
                result = function(*arguments, **keywords)
            finally:
                self._busy.discard(id(kind))
            # What a factory makes is best made by that factory again.
            if history is not None and isinstance(result, kind):
                history.value, history.steps[-1][0] = result, history.variable
                self.histories[id(result)] = self.histories.pop(id(history))
            return result

        return wrapper

    def _note(self, noting: Callable[..., Any], *arguments: Any) -> Any:
        self._is_writing = True
        try:
            return noting(*arguments)
        except Exception:  # the test must go on as it would have
            return None
        finally:
            self._is_writing = False

    def _watched_as(self, value: Any) -> type | None:
        return next((kind for kind in type(value).__mro__ if kind in self.watched), None)

    def _add(self, history: CallHistory, step: Step, module: str) -> None:
        writer = _ArgumentWriter(self, module)
        step[3] = [writer.write(one) for one in step[3]]
        step[4] = [[name, writer.write(one)] for name, one in step[4].items()]
        present = set(map(id, history.steps))
        needed = {id(one): one for one in writer.needed if id(one) not in present}
        if len(history.steps) + len(needed) < _MOST_STEPS + 10:
            history.steps += [*needed.values(), step]
        elif not history.steps:
            raise Unwritable

    def _begin(
        self, kind: type, value: Any, name: str, arguments: Any, keywords: Any
    ) -> CallHistory:
        self._objects[kind] += 1
        if self._objects[kind] > _MOST_OBJECTS:
            raise Unwritable
        history = CallHistory(f"v{next(self._numbers)}", kind, value)
        made = [history.variable, "", kind.__name__]
        called = made if name in ("__init__", "__new__") else ["", kind.__name__, name]
        self._add(history, [*called, arguments, keywords, "call"], kind.__module__)
        self.histories[id(history if value is None else value)] = history
        return history

    def history_of(self, value: Any, module: str | None = None) -> CallHistory | None:
        """An object that no watched constructor has made is made again from its contents."""
        kind = self._watched_as(value)
        if isinstance(value, (io.StringIO, io.BytesIO)) and kind is None:
            if id(value) not in self.histories:
                history = CallHistory(f"v{next(self._numbers)}", type(value), value)
                self.histories[id(value)] = history
                name = "io_.StringIO" if isinstance(value, io.StringIO) else "io_.BytesIO"
                unread = Writer("").write(value.getvalue()[value.tell() :])
                history.steps.append([history.variable, "", name, [unread], [], "call"])
            return self.histories[id(value)]
        if kind is None or module not in (None, kind.__module__):
            return None
        if id(value) in self.histories:
            return self.histories[id(value)]
        if isinstance(value, enum.Enum):
            return self._begin(kind, value, "__init__", [value.value], {})
        if isinstance(value, tuple) and hasattr(value, "_fields"):
            return self._begin(kind, value, "__init__", list(value), {})
        if any("__init__" in vars(base) for base in kind.__mro__ if base in self.watched):
            return None
        bases = [base for base in (dict, list, set, tuple, str, int) if isinstance(value, base)]
        return self._begin(kind, value, "__init__", [base(value) for base in bases], {})

    def _note_call(
        self, value: Any, name: str, arguments: Any, keywords: Any, how: str, wrapper: Any
    ) -> None:
        if name == "__init__":
            owners = [k for k in type(value).__mro__ if k in self.watched and k.__init__ is wrapper]  # type: ignore[misc]
            if owners and id(value) not in self.histories:
                self._begin(owners[0], value, name, arguments, keywords)
            return
        is_known = id(value) in self.histories
        if name == "__setattr__" and (arguments[0].startswith("_") or not is_known):
            return
        history = self.history_of(value)
        if history and len(history.steps) < _MOST_STEPS and history.calls[name] < _MOST_OF_A_METHOD:
            history.calls[name] += 1
            if name in ("__setattr__", "__getattr__"):
                name, arguments, how = arguments[0], arguments[1:], name[2:5]
            step = ["", history.variable, name, arguments, keywords, how]
            self._add(history, step, history.kind.__module__)

    def take(self) -> list[CallHistory]:
        """What has been noted since the last time. Objects that live on stay known."""
        found = [history for history in self.histories.values() if history.steps]
        self._objects = collections.Counter()
        kept = list(self.histories.items())[-200:]
        self.histories = {}
        for key, old in kept:
            made = [n for n, step in enumerate(old.steps) if step[0] == old.variable]
            if made and old.value is not None:
                new = self.histories[key] = CallHistory(old.variable, old.kind, old.value)
                new.steps = old.steps[: made[0] + 1]
        return found
