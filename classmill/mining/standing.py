"""How far mining got with each repository, so that an update knows which to leave alone."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from classmill.making.decisions import Accepted, Decision
from classmill.problems.benchmarks import UNANSWERED
from classmill.store.manifest import Repository
from classmill.store.results import Row

DONE, HAS_MORE, INTERRUPTED = "done", "has_more", "interrupted"
# Where an outage ends an attempt: of the source, the package index, or a model's endpoint.
_OUTAGES = ("revision", "environment", UNANSWERED)


def mined_rows(
    repositories: Iterable[Repository],
    candidates: Iterable[Row],
    decisions: Mapping[str, Decision],
    per_repository: int | None,
) -> list[Row]:
    """Rows of `mined_repositories`. `decisions` are by class id."""
    own = defaultdict(list)
    for row in candidates:
        own[row["repository_name"]].append(decisions.get(row["class_id"]))
    return [
        {"repository_name": one["name"], "revision": shard["revision"], "shard_id": shard["id"]}
        | {"status": _status(own[one["name"]], per_repository)}
        for one in repositories
        if (shard := one["shard"])
    ]


def _status(decisions: Sequence[Decision | None], per_repository: int | None) -> str:
    """What `--count` left is still to come. What `--per-repository` left waits for a move."""
    decided = list(filter(None, decisions))
    if per_repository and sum(isinstance(one, Accepted) for one in decided) >= per_repository:
        return DONE
    if len(decided) < len(decisions) or any(d.step == "per_repository" for d in decided):
        return HAS_MORE
    is_cut_short = any(one.step in _OUTAGES and not one.is_final for one in decided)
    return INTERRUPTED if is_cut_short else DONE
