"""New scenarios from those that reach something: other arguments, other calls and other orders."""

import ast
import random
import re
from collections.abc import Sequence
from typing import Any

from classmill.mining.candidate import Candidate, is_public
from classmill.mining.standalone.scenarios import Scenario
from classmill.mining.standalone.steps import NOT_A_LITERAL, VARIABLE, Step, positional_of, value_of
from classmill.problems.code import Function
from classmill.proving.mutants import defaults_of

_MOST_STEPS = 24
_LONGEST_ARGUMENT = 400
_OF_TYPES = {
    "int": ("0", "1", "2", "3", "10", "-1"),
    "float": ("0.0", "0.5", "2.0", "-1.5"),
    "str": ("''", "'a'", "'b'", "'abc'", "'Hello world'"),
    "bytes": ("b''", "b'a'", "b'abc'"),
    "bool": ("True", "False"),
    "None": ("None",),
    "list": ("[]", "[1, 2, 3]", "['a', 'b']"),
    "tuple": ("()", "(1, 2)", "('a', 'b')"),
    "set": ("set()", "{1, 2}"),
    "dict": ("{}", "{'a': 1}", "{'a': 1, 'b': 2}"),
    "slice": ("slice(1, None)", "slice(0, 2)", "slice(None, None, -1)"),
}
_SYNONYMS = {"sequence": "list", "iterable": "list", "mapping": "dict", "optional": "None"}
_OF_ANY_TYPE = ("0", "1", "2", "'a'", "'b'", "[1, 2]", "{'a': 1}")
_NOT_CALLED = frozenset(
    "__init__ __new__ __del__ __getattr__ __setattr__ __delattr__ __getattribute__ __get__ __set__ "
    "__reduce__ __reduce_ex__ __getstate__ __setstate__ __getnewargs__ __sizeof__ __dir__ "
    "__init_subclass__ __class_getitem__ __set_name__ __post_init__ __delete__".split()
)


def _written(value: Any) -> str:
    """As `repr`, but with sets sorted, as their order depends on the process."""
    if isinstance(value, set):
        return "{" + ", ".join(sorted(map(_written, value))) + "}" if value else "set()"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_written(k)}: {_written(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_written, value))}]"
    if isinstance(value, tuple):
        return f"({', '.join(map(_written, value))}{',' if len(value) == 1 else ''})"
    return repr(value)


def _decorators(method: Function) -> str:
    return " ".join(map(ast.unparse, method.decorator_list))


class Variations:
    """An argument keeps its type, or takes one that the signature or the method's checks name."""

    def __init__(self, candidate: Candidate, seed: int) -> None:
        self._name, self._methods = candidate.name, candidate.methods
        self._chance = random.Random(f"{seed} {candidate.row['class_id']}")
        self._callable = [name for name in self._methods if name not in _NOT_CALLED]
        own = (one for one in candidate.node.body if isinstance(one, Function))
        self._setters = [one.name for one in own if ".setter" in _decorators(one)]
        self._constants: dict[type, list[Any]] = {}
        for statement in (one for node in ast.walk(candidate.node) for one in _own_code(node)):
            for node in ast.walk(statement):
                if isinstance(node, ast.Constant) and len(repr(node.value)) < 40:
                    self._remember(node.value)
        self._by_parameter: dict[str, list[str]] = {}
        self._hints: dict[tuple[str, str], list[str]] = {}

    def _remember(self, value: Any) -> None:
        known = self._constants.setdefault(type(value), [])
        if value not in known and len(known) < 200:
            known.append(value)

    def learn(self, scenario: Scenario) -> None:
        for step in scenario.steps:
            method = self._methods.get(step.name if step.owner else "__init__")
            names = [one.arg for one in positional_of(method)] if method else []
            for name, expression in (*zip(names, step.arguments, strict=False), *step.keywords):
                known = self._by_parameter.setdefault(name, [])
                if expression not in known and not VARIABLE.search(expression):
                    known.append(expression)
                    if (value := value_of(expression)) is not NOT_A_LITERAL:
                        self._remember(value)

    def make(self, parents: Sequence[Scenario]) -> Scenario:
        chance = self._chance
        steps = list(chance.choice(parents).steps) if parents and chance.random() < 0.9 else []
        if chance.random() < 0.4:
            steps = steps[: chance.randint(1, max(len(steps), 1))]
        for _ in range(chance.choice((1, 1, 2, 2, 3, 5))):
            roll = chance.random()
            if not self._objects(steps):
                steps.append(self._construction(steps))
            if roll < 0.45:
                self._add_call(steps)
            elif roll < 0.85:
                self._change_argument(steps)
            elif roll < 0.93 and parents:
                self._borrow_call(steps, chance.choice(parents))
            elif not steps[position := chance.randrange(len(steps))].target:
                del steps[position]
        return Scenario(tuple(steps[:_MOST_STEPS]), "variations")

    def _objects(self, steps: Sequence[Step]) -> list[str]:
        return [one.target for one in steps if one.target and self._name in (one.name, one.owner)]

    def _construction(self, steps: Sequence[Step]) -> Step:
        target = f"v{max((int(one.target[1:]) for one in steps if one.target), default=0) + 1}"
        constructor = self._methods.get("__init__") or self._methods.get("__new__")
        if constructor is None:
            return Step(target, "", self._name)
        return Step(target, "", self._name, *self._arguments(constructor, steps))

    def _add_call(self, steps: list[Step]) -> None:
        chance = self._chance
        if chance.random() < 0.15:
            twin = chance.choice([one for one in steps if one.target in self._objects(steps)])
            new = self._construction(steps)
            steps.append(twin._replace(target=new.target) if chance.random() < 0.5 else new)
        if not self._callable:
            return
        owner, name = chance.choice(self._objects(steps)), chance.choice(self._callable)
        method = self._methods[name]
        if "property" in _decorators(method):
            is_set = name in self._setters and chance.random() < 0.5
            setting = Step("", owner, name, (self._guess(method, name, None, steps),), (), "set")
            steps.append(setting if is_set else Step("", owner, name, kind="get"))
        elif name == "__exit__":
            steps.append(Step("", owner, name, ("None",) * 3))
        else:
            steps.append(Step("", owner, name, *self._arguments(method, steps)))

    def _borrow_call(self, steps: list[Step], other: Scenario) -> None:
        owners = self._objects(other.steps)
        own = (step for step in other.steps if step.owner in owners)
        calls = [step for step in own if not VARIABLE.search(f"{step.arguments} {step.keywords}")]
        if calls:
            owner = self._chance.choice(self._objects(steps))
            steps.append(self._chance.choice(calls)._replace(owner=owner, target=""))

    def _change_argument(self, steps: list[Step]) -> None:
        chance = self._chance
        position = chance.randrange(len(steps))
        step, earlier = steps[position], steps[:position]
        is_own = step.name == self._name or step.owner in (self._name, *self._objects(earlier))
        method = self._methods.get(step.name if step.owner else "__init__") if is_own else None
        if method and step.kind == "call" and chance.random() < 0.4:
            arguments, keywords = self._arguments(method, earlier)
            kept = [
                old if chance.random() < 0.7 else new
                for old, new in zip(step.arguments, arguments, strict=False)
            ]
            step = step._replace(arguments=(*kept, *arguments[len(kept) :]), keywords=keywords)
        elif values := [*step.arguments, *(value for _, value in step.keywords)]:
            which = chance.randrange(len(values))
            values[which] = self._varied_text(values[which])
            named = zip(step.keywords, values[len(step.arguments) :], strict=True)
            keywords = tuple((name, value) for (name, _), value in named)
            step = step._replace(arguments=tuple(values[: len(step.arguments)]), keywords=keywords)
        steps[position] = step

    def _arguments(
        self, method: Function, steps: Sequence[Step]
    ) -> tuple[tuple[str, ...], tuple[tuple[str, str], ...]]:
        given, chance, positional = method.args, self._chance, positional_of(method)
        defaults = defaults_of(method)
        arguments: list[str] = []
        keywords = []
        for number, parameter in enumerate([*positional, *given.kwonlyargs]):
            default = defaults.get(parameter.arg)
            if is_public(parameter.arg) if default and chance.random() < 0.35 else not default:
                value = self._guess(method, parameter.arg, default, steps)
                if number == len(arguments) and number < len(positional):
                    arguments.append(value)
                else:
                    keywords.append((parameter.arg, value))
        if given.vararg and len(arguments) == len(positional):
            extra = range(chance.choice((0, 1, 1, 2)))
            arguments += [self._guess(method, given.vararg.arg, None, steps) for _ in extra]
        if given.kwarg and chance.random() < 0.2:
            keywords.append(("extra", chance.choice(_OF_ANY_TYPE)))
        return tuple(arguments), tuple(keywords)

    def _guess(
        self, method: Function, name: str, default: ast.expr | None, steps: Sequence[Step]
    ) -> str:
        chance, objects = self._chance, self._objects(steps)
        if (method.name, name) not in self._hints:
            self._hints[method.name, name] = _hints(method, name, default, self._name)
        hints = [
            chance.choice(objects) if h == "self" else h
            for h in self._hints[method.name, name]
            if h != "self" or objects
        ]
        known = self._by_parameter.get(name, [])
        # A key that was put in is the one worth asking for.
        used = [one for step in steps for one in step.arguments]
        kinds = {type(value_of(one)) for one in (*known, *hints)}
        used = [one for one in used if not kinds or type(value_of(one)) in kinds]
        pools = [pool for pool in (known, known, hints, hints, used) if pool]
        pool = chance.choice(pools if known or hints else [*pools, list(_OF_ANY_TYPE)])
        value = chance.choice(pool)
        return self._varied_text(value) if chance.random() < 0.25 else value

    def _varied_text(self, expression: str) -> str:
        if (value := value_of(expression)) is NOT_A_LITERAL:
            # As in `date(2020, 1, 31)`.
            numbers = list(re.finditer(r"(?<![\w.'\"\\])\d{1,4}(?![\w.'\"])", expression))
            if not numbers:
                return expression
            found = self._chance.choice(numbers)
            changed = max(int(found[0]) + self._chance.choice((-1, 1, 2)), 0)
            return f"{expression[: found.start()]}{changed}{expression[found.end() :]}"
        text = _written(self._varied(value))
        return text if len(text) <= _LONGEST_ARGUMENT else expression

    def _varied(self, value: Any) -> Any:
        chance, others = self._chance, self._constants.get(type(value)) or [value]
        if isinstance(value, bool):
            return not value
        if chance.random() < 0.3:
            return chance.choice(others)
        if isinstance(value, int | float):
            return chance.choice((value + 1, value - 1, value * 0, -value, value * 2, value // 2))
        if isinstance(value, str | bytes | list | tuple):
            first, last = sorted(chance.randint(0, len(value)) for _ in range(2))
            piece: Any = chance.choice(others)
            sequence: Any = value
            if isinstance(value, list | tuple) and value and chance.random() < 0.6:
                place = chance.randrange(len(value))
                items = *value[:place], self._varied(value[place]), *value[place + 1 :]
                return type(value)(items)
            return chance.choice(
                (
                    sequence[:0],
                    sequence[:first],
                    sequence[:first] + sequence[last:],
                    sequence[:last] + sequence[first:],
                    sequence[:first] + piece + sequence[first:],
                    piece + sequence,
                    sequence + piece,
                    sequence.swapcase() if isinstance(value, str | bytes) else sequence[::-1],
                )
            )
        if isinstance(value, dict) and value:
            key = chance.choice(list(value))
            without = {name: one for name, one in value.items() if name != key}
            renamed = without | {self._varied(key): value[key]}
            return chance.choice(({}, without, renamed, value | {key: self._varied(value[key])}))
        return type(value)() if isinstance(value, set) else value


def _own_code(node: ast.AST) -> list[ast.stmt]:
    """The statements of a function, less its docstring."""
    return node.body[bool(ast.get_docstring(node)) :] if isinstance(node, Function) else []


def _hints(method: Function, name: str, default: ast.expr | None, class_name: str) -> list[str]:
    """Expressions for a parameter. `self` stands for an object of the class."""
    words, values = [], []
    for node in ast.walk(method):
        if isinstance(node, ast.arg) and node.arg == name and node.annotation:
            words += re.findall(r"\w+", ast.unparse(node.annotation))
        elif isinstance(node, ast.Call) and ast.unparse(node.func) == "isinstance":
            if node.args[1:] and ast.unparse(node.args[0]) == name:
                words += [*re.findall(r"\w+", ast.unparse(node.args[1])), "None", "int"]
        elif isinstance(node, ast.Compare) and ast.unparse(node.left) == name:
            constants = (n for n in ast.walk(node.comparators[0]) if isinstance(n, ast.Constant))
            values += [repr(one.value) for one in constants]
    if isinstance(default, ast.Constant):
        words.append(type(default.value).__name__)
    lowered = (word if word == "None" else word.lower() for word in words)
    kinds = (_SYNONYMS.get(word, word) for word in lowered)
    values += [value for kind in kinds for value in _OF_TYPES.get(kind, ())]
    if name == "other" or {class_name, "Self", "self", "cls", "__class__"}.intersection(words):
        values += ["self"] * max(len(values), 1)
    return values
