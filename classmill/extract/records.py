"""What parsing one file yields. These records cross from the worker processes, so they are flat."""

from typing import Any, NamedTuple, TypeAlias

from classmill.extract.licenses.files import Stated
from classmill.extract.scopes import Requirement

# A dotted name that may be a class. Its first item says where the search starts:
#   an int      that class of the same file
#   ":module"   an imported module; a relative one keeps its dots
#   UNBOUND     the file's star imports, then the builtins
#   ALIAS       the rest is a reference that was assigned to another name
Reference: TypeAlias = tuple[Any, ...]
UNBOUND = "*"
ALIAS = "="
# The meanings that a name may have, as under `try: import ...`. The first that resolves wins.
Meanings: TypeAlias = tuple[Reference, ...]


class MethodRow(NamedTuple):
    name: str
    kind: str
    signature: str
    start_line: int
    end_line: int
    has_docstring: bool
    complexity: int
    fields_read: list[str]
    fields_written: list[str]
    methods_called: list[str]


class ContextDraft(NamedTuple):
    """A context whose star imports are still marks: only the whole repository can resolve them."""

    before: str | None
    after: str | None
    requirements: tuple[Requirement, ...]
    unbound: tuple[str, ...]  # names that only a star import can supply
    builtins: tuple[str, ...]  # names that a star import may shadow
    is_broken: bool


class ClassFacts(NamedTuple):
    qualified_name: str
    parent: int | None  # index of the class around it
    is_member: bool  # whether it is an attribute of that class
    values: dict[str, Any]  # the columns that are final already
    methods: list[MethodRow]
    context: ContextDraft
    # Indexes into the file's `references`.
    bases: list[int]
    named_in_methods: list[int]
    named_elsewhere: list[int]


class FileFacts(NamedTuple):
    path: str
    classes: list[ClassFacts]
    references: list[Meanings]
    symbols: dict[str, Meanings]  # every module-level name
    star_imports: list[str]
    exports: list[str] | None  # `__all__`, where it is written out
    is_generated: bool
    license: Stated
    code_lines: int
    comment_lines: int


class SkippedFile(NamedTuple):
    path: str
    reason: str
    detail: str
    # What looks like class statements in it; None if it was not read.
    class_names: list[str] | None = None
