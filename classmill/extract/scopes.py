"""What one walk over a tree learns about its scopes, classes and methods.

No record refers back to itself or its holder. So a file's tree is freed as soon as it is done
with, and the garbage collector, which would take a sixth of the time, finds nothing to do.
"""

import ast
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from classmill.extract.syntax.nodes import Function

Path: TypeAlias = tuple[str, ...]
# A module to import ("." for any relative one), or alternatives of which one must be met.
Requirement: TypeAlias = "str | tuple[tuple[Requirement, ...], ...]"

# Pseudo-names that travel with a scope's free names. No real name holds a space.
NEEDS_FUNCTION = "a function"  # `return`, `yield` or `await`
NEEDS_LOOP = "a loop"
GLOBAL = "global "
NONLOCAL = "nonlocal "
LOCAL_CLASS = "class at line "


class Scope:
    """A function, class body, lambda or comprehension, or one statement looked at alone."""

    __slots__ = (
        "_home",
        "bound",
        "declared",
        "early",
        "hinted",
        "imports",
        "later",
        "loops",
        "names",
        "optional",
        "outer",
        "owner",
        "paths",
        "receivers",
    )

    def __init__(self, receivers: "dict[str, MethodWalk]", home: "Scope | None" = None) -> None:
        self.names: set[str] = set()  # read when this scope runs
        self.hinted: set[str] = set()  # read by annotations, which may be evaluated later
        self.later: set[str] = set()  # read by inner scopes, which do not see a class's names
        self.optional: set[str] = set()  # wanted if defined, as in quoted annotations
        self.paths: set[Path] = set()  # `a.b.c`, whose root is in one of the sets above
        self.bound: set[str] = set()
        self.early: set[str] = set()  # read before this scope bound them
        self.declared: set[str] = set()  # no longer new, by Understand's rules
        self.outer: dict[str, str] = {}  # names declared GLOBAL or NONLOCAL
        self.imports: dict[str, Path] = {}  # and the classes defined here
        self.receivers = receivers  # `self` and `cls`, with the method that each belongs to
        self.owner: ClassWalk | None = None  # for a class body, a weak proxy
        self.loops = 0
        self._home = home

    @property
    def home(self) -> "Scope":
        """Where `:=` binds."""
        return self._home or self

    def bind(self, name: str) -> None:
        if name not in self.bound:
            self.bound.add(name)
            if name in self.names:
                self.early.add(name)

    def absorb(self, other: "Scope") -> None:
        """Take over what was read by code that runs in this scope but was walked apart."""
        self.names |= other.names
        self.hinted |= other.hinted
        self.later |= other.later
        self.optional |= other.optional
        self.paths |= other.paths

    def forget(self, names: set[str]) -> None:
        for read in (self.names, self.hinted, self.later, self.optional):
            read.difference_update(names)
        self.paths = {path for path in self.paths if path[0] not in names}


class Usage(NamedTuple):
    """The names that a statement takes from around it, and what it imports."""

    now: set[str]  # as it runs, from the scope that it stands in
    body_now: set[str]  # as it runs, from inside a class body
    hinted: set[str]  # at any later time, from the scope that it stands in
    later: set[str]  # at any later time, from inside a function
    optional: set[str]
    requirements: tuple[Requirement, ...]


class FunctionSpan(NamedTuple):
    first_line: int
    last_line: int
    complexity: int


@dataclass(slots=True)
class MethodWalk:
    node: Function
    owner: "ClassWalk"  # a weak proxy
    kind: str
    complexity: int = 1
    read: set[str] = field(default_factory=set)
    written: set[str] = field(default_factory=set)
    called: set[str] = field(default_factory=set)


@dataclass(slots=True, weakref_slot=True)
class ClassWalk:
    node: ast.ClassDef
    body: Scope
    methods: list[MethodWalk] = field(default_factory=list)
    functions: list[FunctionSpan] = field(default_factory=list)
    attributes: set[str] = field(default_factory=set)  # set through `self` or `cls`
    instance_variables: int = 0
    statements: int = 0
    declarative_statements: int = 0
    executable_statements: int = 0
    max_nesting: int = 0
    named_in_methods: set[Path] = field(default_factory=set)
    imported_in_methods: set[Path] = field(default_factory=set)
    paths: set[Path] = field(default_factory=set)
    imported: set[Path] = field(default_factory=set)
    tokens: tuple[int, int] = (0, 0)
    usage: Usage = field(init=False)
