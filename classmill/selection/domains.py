"""Give a class one of ClassEval-Pro's 11 domains, or none, by its words and its repository's."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from pathlib import Path

import duckdb

from classmill.discovery.domains import DOMAINS
from classmill.store.query import literal
from classmill.store.results import Row

_WORD = re.compile(r"[A-Z]+\d+|[A-Z]{2,}(?![a-z])|[A-Za-z][a-z]+\d*|[a-z]\d+")
# A link to a paper or a manual does not make a class one about the web.
_LINK = re.compile(r"https?://\S+")
# The start of a class's docstring. Both Python and DuckDB read this pattern.
_SUMMARY = r'''^(?:@.*\n)*class [^:]*:\s*[ru]?(?:"""|\'\'\')([^"]{0,300})'''
_LEAST_SCORE = 2.5
# How much each kind of evidence counts.
_CODE, _NAME, _DOCSTRING, _MODULE, _REPOSITORY, _TOPICS = 8.0, 3.0, 3.0, 3.0, 10.0, 3.0
# What a hint is worth beside a word that nearly settles the domain.
_HINT = 0.3
# Classes of every domain keep things in containers, and have settings and dates.
_COMMONNESS = {"algorithms": 0.7, "utilities": 0.9}

Scores = Mapping[str, float]


def _forms(word: str) -> list[str]:
    """Endings are added to our words, not cut from the code's, which would make `core` `cors`."""
    stem = re.sub(r"(?<=[^aeiou])y$", "i", word).removesuffix("e")
    return [f"{word}s", f"{stem}es", f"{stem}ed", f"{word.removesuffix('e')}ing"]


@cache
def _vocabulary() -> dict[str, dict[str, float]]:
    """What each word counts for in each of its domains."""
    text = Path(__file__).with_name("domain_words.txt").read_text("utf-8")
    found: dict[str, dict[str, float]] = {}
    for domain, hints, words in re.findall(r"^\[(\w+)( hints)?\]([^[]*)", text, re.MULTILINE):
        for word in words.split():
            found.setdefault(word, {})[domain] = _HINT if hints else 1.0
    return found


@cache
def _words_by_form() -> dict[str, str]:
    listed = {word: word for word in _vocabulary()}
    return {form: word for word in listed for form in _forms(word)} | listed


@lru_cache(maxsize=1 << 16)
def _known(form: str) -> str | None:
    words, form = _words_by_form(), form.lower()
    return words.get(form) or words.get(form.rstrip("0123456789"))


def _unglued(path: str) -> str:
    """Names of modules run words together, as `tinychess` does. Short parts match by chance."""
    words = _WORD.findall(path)
    for word in [word for word in words if not _known(word)]:
        parts = (part for n in range(len(word) - 1, 3, -1) for part in (word[:n], word[-n:]))
        words.append(next(filter(_known, parts), ""))
    return " ".join(words)


def _shares(text: str, doubt: float) -> Scores:
    """Each domain's share, squared so that a lead counts. Evidence under `doubt` gives little."""
    scores = dict.fromkeys(DOMAINS, 0.0)
    words = map(_known, _WORD.findall(_LINK.sub("", text)))
    for word, count in Counter(filter(None, words)).items():
        for domain, weight in _vocabulary()[word].items():
            # Many words of a domain say more than one word many times.
            scores[domain] += weight * math.sqrt(count) * _COMMONNESS.get(domain, 1)
    total = sum(score**2 for score in scores.values()) + doubt**2
    return {domain: score**2 / total for domain, score in scores.items()}


def _weighed(*parts: tuple[Scores, float]) -> Scores:
    return {name: sum(part.get(name, 0) * weight for part, weight in parts) for name in DOMAINS}


def domain_of(row: Row, repository: Scores) -> str | None:
    code = row["human_written_code"]
    scores = _weighed(
        (_shares(code, doubt=3), _CODE),
        (_shares(row["name"], doubt=0.5), _NAME),
        (_shares(" ".join(re.findall(_SUMMARY, code)), doubt=1), _DOCSTRING),
        (_shares(_unglued(row["class_name"].rpartition(".")[0]), doubt=0.5), _MODULE),
        (repository, 1.0),
    )
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] >= _LEAST_SCORE else None


def domains_of(connection: duckdb.DuckDBPyConnection, rows: Iterable[Row]) -> dict[str, str | None]:
    """The domains by class id. A repository's other classes and its topics count too."""
    rows = list(rows)
    names = ", ".join(map(literal, {"", *(row["repository_name"] for row in rows)}))
    summary = f"regexp_extract(human_written_code, {literal(_SUMMARY)}, 1)"
    described = connection.sql(f"""
        SELECT repository_name,
            string_agg(concat_ws(' ', class_name, {summary}), ' ' ORDER BY class_id),
            any_value(r.topics), any_value(r.domain)
        FROM classes JOIN repositories AS r USING (repository_name)
        WHERE repository_name IN ({names}) GROUP BY ALL
    """)
    repositories = {
        name: _weighed(
            (_shares(f"{summaries} {_unglued(name.rpartition(':')[2])}", doubt=2), _REPOSITORY),
            (_shares(" ".join(topics or ()), doubt=0.5), _TOPICS),
            ({found_under: 1.0}, _TOPICS),
        )
        for name, summaries, topics, found_under in described.fetchall()
    }
    return {row["class_id"]: domain_of(row, repositories[row["repository_name"]]) for row in rows}
