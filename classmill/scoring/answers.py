"""Read answers: ClassEval's output files, or records with a `completion` or a `solution`."""

import difflib
from collections.abc import Collection, Iterable

from classmill.errors import UsageError
from classmill.jsonfiles import Record, text_field

MOST_CHARACTERS = 2**20
_FIELDS = ("solution", "completion", "predict")


def answers_of(
    records: Iterable[tuple[str, Record]], task_ids: Collection[str], benchmark: str
) -> dict[str, list[str]]:
    """The replies to each problem that has any, in their order."""
    answers: dict[str, list[str]] = {}
    for place, record in records:
        if (task_id := text_field(record, "task_id", place)) not in task_ids:
            like = difflib.get_close_matches(task_id[:200], task_ids, 1, 0)
            raise UsageError(
                f"{place}: {benchmark} has no problem {task_id[:200]!r}. "
                f"Its ids are like {like[0]!r}."
            )
        if replies := _replies(record, place):
            answers.setdefault(task_id, []).extend(replies)
    if not answers:
        raise UsageError("There is no answer to score.")
    return answers


def _replies(record: Record, place: str) -> list[str]:
    field = next((name for name in _FIELDS if record.get(name) is not None), None)
    if field is None:
        raise UsageError(f"{place}: it has no completion, solution or predict.")
    replies = record[field] if field == "predict" else [text_field(record, field, place)]
    if not isinstance(replies, list) or not all(isinstance(reply, str) for reply in replies):
        raise UsageError(f"{place}: predict is not a list of texts.")
    if any(len(reply) > MOST_CHARACTERS for reply in replies):
        raise UsageError(f"{place}: an answer is over the limit of {MOST_CHARACTERS:,} characters.")
    return replies
