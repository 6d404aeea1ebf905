"""Read a file's answers: ClassEval's output, or records with a reply, a patch or some files."""

import difflib
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from classmill.answers.sheet import Given, Patch, Written
from classmill.core.errors import UsageError
from classmill.core.jsonfiles import Record, text_field

MOST_CHARACTERS = 2**20
_FIELDS = ("solution", "completion", "predict")
_MOST_IN_A_PATCH = 64 * 2**20
_SWE_BENCH = {"instance_id": "task_id", "model_patch": "patch", "model_name_or_path": "model"}
_LABELS: dict[str, tuple[type, ...]] = {
    "model": (str,),
    "strategy": (str,),
    "docs": (str,),
    "context": (str,),
    "examples": (int,),
    "temperature": (int, float),
    "max_tokens": (int,),
    "prompts_hash": (str,),
    "extra_body": (str,),
}


class Sample(NamedTuple):
    sample: int
    answer: str | Given  # a text is a reply
    truncated: bool | None
    refused: bool | None = None
    prompt_cut: bool | None = None


MARKS = Sample._fields[2:]


def samples_of(
    records: Sequence[tuple[str, Record]], task_ids: Collection[str], benchmark: str
) -> dict[str, list[Sample]]:
    """The answers to each problem that has any, in their order."""
    found: dict[str, list[tuple[Any, str | Given, Any]]] = {}
    for place, record in records:
        if (task_id := text_field(record, "task_id", place)) not in task_ids:
            like = difflib.get_close_matches(task_id[:200], task_ids, 1, 0)
            raise UsageError(
                f"{place}: {benchmark} has no problem {task_id[:200]!r}. "
                f"Its ids are like {like[0]!r}."
            )
        for reply in (
            [changes] if (changes := changes_of(record, place)) else _replies(record, place)
        ):
            given = record.get("sample"), reply, [record.get(mark) for mark in MARKS]
            found.setdefault(task_id, []).append(given)
    if not found:
        raise UsageError("There is no answer to score.")
    return {task_id: _numbered(own) for task_id, own in found.items()}


def _numbered(given: list[tuple[Any, str | Given, Any]]) -> list[Sample]:
    """The file's own numbers stay if they can, so that an answer can be joined to its replies."""
    numbers = {number for number, _, _ in given if type(number) is int and 0 <= number < 2**31}
    keeps_numbers = len(numbers) == len(given)
    samples = (
        Sample(
            number if keeps_numbers else position,
            reply,
            *(m if type(m) is bool else None for m in marks),
        )
        for position, (number, reply, marks) in enumerate(given)
    )
    return sorted(samples, key=lambda one: one.sample)


def labels_of(records: Sequence[tuple[str, Record]]) -> dict[str, Any]:
    """What `generate` says of its answers, where all of them agree."""
    labels: dict[str, Any] = (
        {"reasoned": True} if any(r.get("reasoned") is True for _, r in records) else {}
    )
    for name, kinds in _LABELS.items():
        first = records[0][1].get(name)
        is_usable = type(first) in kinds and (isinstance(first, str) or abs(first or 0) < 2**31)
        if is_usable and all(record.get(name) == first for _, record in records):
            labels[name] = first
    return labels


def tokens_of(records: Sequence[tuple[str, Record]], task_ids: Collection[str]) -> dict[str, int]:
    own = [record for _, record in records if record["task_id"] in task_ids]
    names = "prompt_tokens", "completion_tokens"
    counts = {name: [record.get(name) for record in own] for name in names}
    is_known = all(type(n) is int and 0 <= n < 2**40 for one in counts.values() for n in one)
    return {name: sum(filter(None, one)) for name, one in counts.items()} if is_known else {}


def _replies(record: Record, place: str) -> list[str]:
    """A null is an empty answer: leaving it out would raise the score."""
    if not (present := [name for name in _FIELDS if name in record]):
        raise UsageError(f"{place}: it has no completion, solution, predict, patch or files.")
    if (field := next((name for name in present if record[name] is not None), None)) is None:
        return [""]
    given = record[field] if field == "predict" else [text_field(record, field, place)]
    if not isinstance(given, list) or not all(isinstance(one, str | None) for one in given):
        raise UsageError(f"{place}: predict is not a list of texts.")
    replies = [one or "" for one in given]
    if any(len(reply) > MOST_CHARACTERS for reply in replies):
        raise UsageError(f"{place}: an answer is over the limit of {MOST_CHARACTERS:,} characters.")
    return replies


def changes_of(record: Mapping[str, Any], place: str) -> Patch | Written | None:
    """Its patch or its files, unless it has a reply."""
    if any(map(record.get, _FIELDS)):
        return None
    if "patch" in record:
        patch = "" if record["patch"] is None else text_field(dict(record), "patch", place)
        if len(patch) > _MOST_IN_A_PATCH:
            raise UsageError(f"{place}: the patch is over the limit of 64 MiB.")
        return Patch(patch)
    if (files := record.get("files")) is None:
        return None
    if not isinstance(files, Mapping) or not all(isinstance(v, str | None) for v in files.values()):
        raise UsageError(f"{place}: files is not an object with a text or null for each path.")
    return Written(tuple(sorted((str(path), text) for path, text in files.items())))


def in_our_words(records: Sequence[tuple[str, Record]]) -> Iterator[tuple[str, Record]]:
    """SWE-bench has names of its own, and also takes one object with a record under each id."""
    for place, record in records:
        own = [(place, record)]
        if record and all(isinstance(v, dict) and "model_patch" in v for v in record.values()):
            own = [(f"{place}, {key}", {"instance_id": key} | one) for key, one in record.items()]
        for where, one in own:
            yield where, {ours: one[name] for name, ours in _SWE_BENCH.items() if name in one} | one
