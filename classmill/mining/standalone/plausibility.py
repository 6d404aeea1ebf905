"""Whether a made-up call is one that the class's author could have meant."""

import ast
import builtins
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from classmill.mining.candidate import Candidate
from classmill.mining.standalone.steps import NOT_A_LITERAL, Step, positional_of, value_of
from classmill.problems.code import Function, nodes_in, statements_of, tree_of
from classmill.proving.mutants import defaults_of

_TYPES: dict[str, tuple[type, ...]] = {
    **{kind.__name__: (kind,) for kind in (bool, int, str, bytes, list, tuple, set, dict)},
    "none": (type(None),),
    "float": (int, float),
    "complex": (int, float, complex),
    "anystr": (str, bytes),
    "frozenset": (),
    "callable": (),
    "type": (),
    "iterator": (),
    **dict.fromkeys(("mapping", "mutablemapping"), (dict,)),
    **dict.fromkeys(("sequence", "iterable", "collection"), (list, tuple, set, dict, str, bytes)),
}
_EXCEPTION = re.compile(r"\b[A-Z]\w*(?:Error|Exception)\b")
_TAKES_ANYTHING = ("__eq__", "__ne__")
_MOST_ALIASES = 8


class Plausibility:
    def __init__(self, candidate: Candidate) -> None:
        self._candidate = candidate
        self._real: dict[tuple[str, str], set[str]] = defaultdict(set)  # by method and parameter
        self._aliases: dict[str, ast.expr] = {}
        for node in statements_of(candidate.solution):
            if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                target = node.targets[0] if isinstance(node, ast.Assign) else node.target
                self._aliases[ast.unparse(target)] = node.value
        self._classes = {n.name for n in nodes_in(tree_of(candidate.solution), ast.ClassDef)}

    def _calls(self, steps: Sequence[Step]) -> Iterator[tuple[Function | None, dict[str, str]]]:
        """For each step, the method of the class that it calls, if any, and its arguments."""
        name, methods = self._candidate.name, self._candidate.methods
        own = {name, *(step.target for step in steps if name in (step.name, step.owner))} - {""}
        for step in steps:
            is_own = step.kind == "call" and (step.owner in own or step.name == name)
            method = methods.get(step.name if step.owner else "__init__") if is_own else None
            names = [one.arg for one in positional_of(method)] if method else []
            yield method, dict((*zip(names, step.arguments, strict=False), *step.keywords))

    def learn(self, steps: Sequence[Step]) -> None:
        """Notes the arguments that the project's own calls pass."""
        for method, arguments in self._calls(steps):
            if method:
                for name, expression in arguments.items():
                    self._real[method.name, name].add(expression)

    def terms_for(self, steps: Sequence[Step]) -> list[dict[str, Any]]:
        """For each step, any limits on how it may end, as `observing` reads them."""
        return [self._terms(one, arguments) if one else {} for one, arguments in self._calls(steps)]

    def _terms(self, method: Function, arguments: dict[str, str]) -> dict[str, Any]:
        real = {name: self._real[method.name, name] for name in arguments}
        made_up = {name: one for name, one in arguments.items() if one not in real[name]}
        if not made_up:
            return {}
        if not all(self._fits(method, name, one, real[name]) for name, one in made_up.items()):
            return {"may_return": False, "may_raise": []}
        if not (documented := self._documented(method)):
            return {"may_not_raise": ["TypeError", "AttributeError"]}
        # Nothing says whether a text that was cut about is still valid, but its rejection.
        texts = (name for name, one in made_up.items() if isinstance(value_of(one), str | bytes))
        rejects = any(not _is_lookup(name) for name in documented)
        is_doubtful = rejects and any(real[name] for name in texts)
        return {"may_return": not is_doubtful, "may_raise": documented}

    def _documented(self, method: Function) -> list[str]:
        holders = [method, self._candidate.node] if method.name == "__init__" else [method]
        docstrings = "\n".join(ast.get_docstring(one) or "" for one in holders)
        return sorted(set(_EXCEPTION.findall(docstrings)))

    def _fits(self, method: Function, name: str, expression: str, real: Iterable[str]) -> bool:
        if (value := value_of(expression)) is NOT_A_LITERAL or method.name in _TAKES_ANYTHING:
            return True
        parameter = next((one for one in nodes_in(method.args, ast.arg) if one.arg == name), None)
        defaults = {one: ast.unparse(node) for one, node in defaults_of(method).items()}
        if defaults.get(name) == expression:
            return True
        hint = parameter.annotation if parameter else None
        if hint and (fits := self._is_of(value, hint, _MOST_ALIASES)) is not None:
            return fits
        if not (passed := {type(value_of(one)) for one in real}):
            return True
        passed |= {type(value_of(defaults[name]))} if name in defaults else set()
        passed |= {int} if float in passed else set()
        calls = nodes_in(method, ast.Call)
        checked = (c.args[1] for c in calls if ast.unparse(c).startswith(f"isinstance({name},"))
        return type(value) in passed or any(self._is_of(value, one, hops=1) for one in checked)

    def _is_of(self, value: Any, hint: ast.expr, hops: int) -> bool | None:
        """Whether the value is of the annotated type. None if the annotation does not say."""
        if isinstance(hint, ast.Constant) and isinstance(hint.value, str):
            inside = next(iter(statements_of(hint.value)), None)
            return self._is_of(value, inside.value, hops) if isinstance(inside, ast.Expr) else None
        parts: list[ast.expr] = []
        if isinstance(hint, ast.Subscript):
            parts = hint.slice.elts if isinstance(hint.slice, ast.Tuple) else [hint.slice]
            hint = hint.value
        name = ast.unparse(hint).rpartition(".")[2]
        if isinstance(hint, ast.BinOp | ast.Tuple) or name in ("Union", "Optional"):
            operands = [one for one in ast.iter_child_nodes(hint) if isinstance(one, ast.expr)]
            found = [self._is_of(value, one, hops) for one in parts or operands]
            is_none = name == "Optional" and value is None
            return True if any(found) or is_none else None if None in found else False
        if name == "Literal":
            return repr(value) in map(ast.unparse, parts)
        if name in self._aliases and hops:
            return self._is_of(value, self._aliases[name], hops - 1)
        if name in self._classes or name.lower() not in _TYPES:
            return False if name in self._classes else True if name in ("Any", "object") else None
        if type(value) not in _TYPES[name.lower()]:
            return False
        return all(self._is_of(v, one, hops) is not False for v, one in _members(value, parts))


def _members(value: Any, hints: list[ast.expr]) -> Iterator[tuple[Any, ast.expr]]:
    """Each item of a collection, with its annotation."""
    hints = [one for one in hints if ast.unparse(one) != "..."]
    if isinstance(value, dict) and len(hints) == 2:
        yield from (pair for item in value.items() for pair in zip(item, hints, strict=True))
    elif len(hints) == 1:
        yield from ((item, hints[0]) for item in value)
    elif hints:
        yield from zip(value, hints, strict=False)


def _is_lookup(exception: str) -> bool:
    """Such an error is about the object's state, and not about the form of an argument."""
    return issubclass(getattr(builtins, exception, Exception), LookupError)
