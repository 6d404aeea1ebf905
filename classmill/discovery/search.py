"""What to search for, and the GitHub queries that say it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from classmill.core.dates import optional_date
from classmill.core.errors import UsageError
from classmill.core.settings import Settings
from classmill.discovery.domains import DOMAINS

SECOND = timedelta(seconds=1)
_BEFORE_GITHUB = datetime(2007, 1, 1)
_TERMS_PER_QUERY = 6  # GitHub allows five operators
_TOPIC = re.compile(r"[a-z0-9][a-z0-9-]{0,49}")
_THRESHOLDS = ("releases", "contributors", "pull_requests", "issues", "comment_ratio")


@dataclass(frozen=True)
class Search:
    """It is saved in the manifest as JSON, so dates are ISO text. `after` includes its moment."""

    created_after: str | None
    created_before: str | None
    pushed_after: str | None
    pushed_before: str | None
    min_stars: int
    max_stars: int | None
    topics: list[str]
    domains: list[str]
    limit: int | None
    min_releases: int
    min_contributors: int
    min_pull_requests: int
    min_issues: int
    min_comment_ratio: float

    def created_range(self, now: datetime) -> tuple[datetime, datetime]:
        return _range(self.created_after, self.created_before, now)

    def queries(self, domain: str | None) -> Iterator[str]:
        """The queries, without their `created:` range. A repository need match only one."""
        stars = f">={self.min_stars}"
        if self.max_stars is not None:
            stars = f"{self.min_stars}..{self.max_stars}"
        common = ["language:python", f"stars:{stars}"]
        if self.pushed_before:
            pushed = _range(self.pushed_after, self.pushed_before, datetime.max)
            common.append(f"pushed:{range_text(*pushed)}")
        elif self.pushed_after:
            common.append(f"pushed:>={self.pushed_after}Z")
        for words in _keyword_groups(domain):
            for topic in [f"topic:{topic}" for topic in self.topics] or [""]:
                yield " ".join(filter(None, [words, topic, *common]))


def range_text(first: datetime, last: datetime) -> str:
    return f"{first.isoformat()}Z..{last.isoformat()}Z"


def _range(after: str | None, before: str | None, latest: datetime) -> tuple[datetime, datetime]:
    """Its first and last second, as GitHub's ranges include both ends."""
    first = datetime.fromisoformat(after) if after else _BEFORE_GITHUB
    return first, min(datetime.fromisoformat(before) - SECOND, latest) if before else latest


def _keyword_groups(domain: str | None) -> Iterator[str]:
    if domain is None:
        yield ""
        return
    terms = [word if word.isalnum() else f'"{word}"' for word in DOMAINS[domain]]
    for start in range(0, len(terms), _TERMS_PER_QUERY):
        yield " OR ".join(terms[start : start + _TERMS_PER_QUERY]) + " in:name,description,topics"


def make_search(
    settings: Settings,
    *,
    created: tuple[str | None, str | None] = (None, None),
    pushed: tuple[str | None, str | None] = (None, None),
    stars: tuple[int, int | None] = (0, None),
    topics: list[str] | None = None,
    domains: list[str] | None = None,
    limit: int | None = None,
) -> Search:
    if stars[1] is not None and stars[1] < stars[0]:
        raise UsageError(f"--max-stars {stars[1]} is below --min-stars {stars[0]}.")
    chosen_topics, chosen_domains = _words(topics), _words(domains)
    for topic in chosen_topics:
        if not _TOPIC.fullmatch(topic):
            raise UsageError(f"--topic: {topic!r} may hold only letters, digits and hyphens.")
    if unknown := sorted(set(chosen_domains) - {"all", *DOMAINS}):
        raise UsageError(f"--domain: {unknown[0]!r} is not one of all, {', '.join(DOMAINS)}.")
    return Search(
        *_dates("created", *created),
        *_dates("pushed", *pushed),
        *stars,
        topics=chosen_topics,
        domains=[name for name in DOMAINS if {name, "all"} & set(chosen_domains)],
        limit=limit,
        **{f"min_{name}": getattr(settings, f"min_{name}") for name in _THRESHOLDS},
    )


def _words(values: list[str] | None) -> list[str]:
    return sorted({word.strip().lower() for value in values or () for word in value.split(",")})


def _dates(what: str, after: str | None, before: str | None) -> tuple[str | None, str | None]:
    first = optional_date(after, f"--{what}-after")
    end = optional_date(before, f"--{what}-before")
    if end is not None and end <= (first or _BEFORE_GITHUB):
        start = f"--{what}-after {after}" if first else "GitHub's start"
        raise UsageError(f"--{what}-before {before} is not later than {start}.")
    return first.isoformat() if first else None, end.isoformat() if end else None
