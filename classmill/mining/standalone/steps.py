"""One call of a scenario, and its arguments."""

import ast
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from classmill.problems.code import Function, is_static, tree_of

VARIABLE = re.compile(r"\bv\d+\b")
NOT_A_LITERAL = object()
_OPERATORS = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "truediv": "/",
    "floordiv": "//",
    "mod": "%",
    "pow": "**",
    "and": "&",
    "or": "|",
    "xor": "^",
    "lshift": "<<",
    "rshift": ">>",
    "matmul": "@",
}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_FUNCTIONS = "len iter next str repr bool hash int float abs reversed bytes round format divmod"
_FORMS = {
    **{f"__{name}__": f"{{0}} {sign} {{1}}" for name, sign in (_OPERATORS | _COMPARISONS).items()},
    **{f"__r{name}__": f"{{1}} {sign} {{0}}" for name, sign in _OPERATORS.items()},
    "__neg__": "-{0}",
    "__pos__": "+{0}",
    "__invert__": "~{0}",
    "__contains__": "{1} in {0}",
    "__getitem__": "{0}[{1}]",
    "__setitem__": "{0}[{1}] = {2}",
    "__delitem__": "del {0}[{1}]",
    "__copy__": "copy_.copy({0})",
    "__deepcopy__": "copy_.deepcopy({0})",
}


class Step(NamedTuple):
    target: str  # the variable that it makes, if any
    owner: str  # a variable or a class; nothing for a constructor
    name: str
    arguments: tuple[str, ...] = ()  # expressions
    keywords: tuple[tuple[str, str], ...] = ()
    kind: str = "call"  # or get, or set

    @classmethod
    def of(cls, values: Sequence[Any]) -> "Step":
        target, owner, name, arguments, keywords, kind = values
        return cls(target, owner, name, tuple(arguments), tuple(map(tuple, keywords)), kind)

    @property
    def is_statement(self) -> bool:
        return self.kind == "set" or self.name in ("__setitem__", "__delitem__")

    def code(self) -> str:
        owner, arguments = self.owner, self.arguments
        if self.kind != "call":
            return f"{owner}.{self.name}" + "".join(f" = {one}" for one in arguments)
        form = _FORMS.get(self.name)
        fits = form and ("{1}" not in form or len(arguments) == form.count("{") - 1)
        if form and fits and not self.keywords and VARIABLE.fullmatch(owner):
            return form.format(owner, *arguments)
        given = [*arguments, *(f"{name}={value}" for name, value in self.keywords)]
        if owner and self.name[2:-2] in _FUNCTIONS.split() and self.name.startswith("__"):
            return f"{self.name[2:-2]}({', '.join([owner, *given])})"
        called = owner if self.name == "__call__" else f"{owner}.{self.name}".lstrip(".")
        return f"{called}({', '.join(given)})"


@lru_cache(maxsize=4_096)
def value_of(expression: str) -> Any:
    """The value of a literal, or `NOT_A_LITERAL`. It is cached, so do not change it."""
    with suppress(ValueError, TypeError, IndexError, AttributeError, RecursionError):
        tree: Any = tree_of(expression)
        return ast.literal_eval(tree.body[0].value)
    return NOT_A_LITERAL


def positional_of(method: Function) -> list[ast.arg]:
    return [*method.args.posonlyargs, *method.args.args][not is_static(method) :]
