"""A problem as a record in ClassEval's form. Our own fields stand beside ClassEval's."""

from contextlib import suppress
from dataclasses import is_dataclass, replace
from datetime import datetime
from functools import cache
from typing import Any, get_args, get_origin, get_type_hints

from msgspec import structs, to_builtins

from classmill.core.dates import parse_date
from classmill.core.errors import UsageError
from classmill.core.jsonfiles import Record, text_field
from classmill.problems.problem import (
    Anatomy,
    InModule,
    InProject,
    Notes,
    Problem,
    Proof,
    Provenance,
    Recipe,
)
from classmill.store.newness import DATE_COLUMNS

CORE_FIELDS = (
    *("task_id", "class_name", "skeleton", "test", "solution_code"),
    *("test_classes", "import_statement"),
)
_hints = cache(get_type_hints)


def own_fields(problem: Problem) -> dict[str, Any]:
    parts = problem.provenance, problem.anatomy, problem.recipe, problem.proof, problem.notes
    return {name: value for part in parts for name, value in vars(part).items()}


def record_of(problem: Problem) -> Record:
    # Of a problem that we made, an unknown date or licence is stated, as null.
    stated = {"license", *DATE_COLUMNS} if problem.recipe.sources else set()
    if problem.provenance.class_id:
        stated = set(vars(problem.provenance))
    own = {
        name: to_builtins(value)
        for name, value in own_fields(problem).items()
        if (value is not None or name in stated) and name not in problem.omitted
    }
    if isinstance(problem.home, InProject):
        own["project"] = project_fields(problem.class_name, problem.home)
    return core_fields(problem) | own | problem.verbatim


def core_fields(problem: Problem) -> Record:
    module = problem.home if isinstance(problem.home, InModule) else InModule()
    known = vars(problem) | structs.asdict(module)
    return {name: known[name] for name in CORE_FIELDS}


def project_fields(class_name: str, home: InProject) -> Record:
    """ClassEval has no such fields. They are for the hash and for `other_fields`."""
    fields: Record = {
        "environment_id": home.environment_id,
        "dependency_level": home.dependency_level,
    }
    if [hole.name for hole in home.cut.holes] == [class_name]:  # the record has that class already
        ((above, below),) = home.cut.surroundings.values()
        fields |= {"line": home.cut.holes[0].line, "above": above, "below": below}
    else:
        fields["cut"] = to_builtins(home.cut)
    fields |= {"related": to_builtins(home.related), "copies": home.copies}
    return fields | {"test_ids": home.tests, "preload": home.preload}


def problem_from(record: Record, place: str) -> Problem:
    def optional(name: str) -> str:
        return "" if record.get(name) is None else text_field(record, name, place)

    _check_methods(record.get("methods_info") or [], place)
    problem = Problem(
        task_id=text_field(record, "task_id", place),
        class_name=text_field(record, "class_name", place),
        skeleton=optional("skeleton"),
        solution_code=text_field(record, "solution_code", place),
        home=InModule(
            optional("test"),
            _texts(record, "test_classes", place),
            _texts(record, "import_statement", place),
        ),
        provenance=_typed(record, Provenance),
        recipe=_typed(record, Recipe),
        proof=_typed(record, Proof),
        anatomy=_typed(record, Anatomy),
        notes=_typed(record, Notes),
    )
    source = problem.provenance
    if "new_after" not in record and not (source.class_id or problem.recipe.sources):
        # Of code that is not from a corpus, this date is its author's word that it is new.
        problem = replace(problem, provenance=replace(source, new_after=source.written_after))
    ours = record_of(problem)
    others = {name: record[name] for name in record if name not in CORE_FIELDS}
    return replace(
        problem,
        verbatim={name: value for name, value in others.items() if ours.get(name, ...) != value},
        omitted=tuple(sorted(ours.keys() - {*record, *CORE_FIELDS})),
    )


def _typed(value: Any, hint: Any) -> Any:
    """None unless it has that type, as another tool's file may use our names too."""
    kind = get_origin(hint) or hint
    if is_dataclass(hint) and isinstance(value, dict):
        return kind(**{n: _typed(value.get(n), get_args(h)[0]) for n, h in _hints(kind).items()})
    if kind is datetime and isinstance(value, str):
        with suppress(UsageError):
            return parse_date(value, "a date")
    if kind is list and isinstance(value, list):
        items = [_typed(one, get_args(hint)[0]) for one in value]
        return None if None in items else items
    if kind in (int, float):
        return value if type(value) in (int, kind) and abs(value) < 2**31 else None
    return value if isinstance(value, kind) else None


def _texts(record: Record, name: str, place: str) -> list[str]:
    if (texts := _typed(record.get(name) or [], list[str])) is None:
        raise UsageError(f"{place}: {name} is not a list of texts.")
    return list(texts)


def _check_methods(methods: Any, place: str) -> None:
    if _typed(methods, list[Record]) is None:
        raise UsageError(f"{place}: methods_info is not a list of objects.")
    for method in methods:
        text_field(method, "method_name", f"{place}, methods_info")
        if not isinstance(labels := method.get("dependencies") or {}, dict):
            raise UsageError(f"{place}, methods_info: dependencies is not an object.")
        for name in ("field_dependencies", "method_dependencies"):
            _texts(labels, name, f"{place}, methods_info")
