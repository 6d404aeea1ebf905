"""The classes that are nearest to one, by their metrics or by the words of their skeletons."""

import math
import re
from collections import Counter

import duckdb

from classmill.store.query import literal, rows_of
from classmill.store.results import Row
from classmill.store.schema import METRICS

_WORD = re.compile(r"[A-Z]{2,}(?![a-z])|[A-Za-z][a-z]{2,}")
_SAMPLE = 3_000
_WORDS_SEARCHED = 12
_RERANKED = 400
_SHOWN = ["class_id", "class_name", "repository_name", "doc_tier", "CountLine"]


def by_metrics(connection: duckdb.DuckDBPyConnection, own: Row, count: int) -> list[Row]:
    """The root mean square of the differences, in standard deviations of ln(1 + metric)."""
    scaled = {one.name: f'ln(1 + greatest("{one.name}", 0))' for one in METRICS}
    spreads = connection.sql(
        f"SELECT {', '.join(f'stddev_pop({one})' for one in scaled.values())} FROM classes"
    ).fetchall()[0]
    terms = [
        f"(({value} - {math.log1p(max(own[name] or 0, 0))!r}::DOUBLE) / {spread!r}::DOUBLE) ^ 2"
        for (name, value), spread in zip(scaled.items(), spreads, strict=True)
        if spread and spread > 1e-9
    ]
    distance = f"round(sqrt(({' + '.join(terms) or 0}) / {max(len(terms), 1)}), 6)"
    nearest = connection.sql(f"""
        SELECT {", ".join(_SHOWN)}, {distance} AS distance FROM classes
        WHERE class_id <> {literal(own["class_id"])} ORDER BY distance, class_id LIMIT {count}
    """)
    return rows_of(nearest)


def words_in(text: str) -> Counter[str]:
    return Counter(word.lower() for word in _WORD.findall(text))


class TextIndex:
    """A search for the text's rarest words finds some hundreds, and TF-IDF then ranks those."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, condition: str = "true") -> None:
        self._connection = connection
        connection.execute(f"""
            CREATE TEMP TABLE searched AS
            SELECT {", ".join(_SHOWN)}, class_skeleton AS text, lower(class_skeleton) AS lowered
            FROM classes WHERE class_skeleton IS NOT NULL AND ({condition})
        """)
        # An id is a hash, so the first of them are a fair sample, and always the same one.
        sample = connection.sql(f"SELECT text FROM searched ORDER BY class_id LIMIT {_SAMPLE}")
        texts = [text for (text,) in sample.fetchall()]
        self.size = len(texts)
        self._having = Counter(word for text in texts for word in words_in(text))

    def _weights(self, text: str) -> dict[str, float]:
        weights = {
            word: (1 + math.log(count)) * math.log((self.size + 2) / (self._having[word] + 1))
            for word, count in words_in(text).items()
        }
        length = math.hypot(*weights.values())
        return {word: weight / length for word, weight in weights.items()}

    def nearest(self, text: str, condition: str) -> list[Row]:
        """`distance` is 1 less the cosine. A class that shares no word is no neighbour."""
        own = self._weights(text)
        ranked = sorted(own, key=lambda word: (-own[word], word))
        # Words that the sample lacks may be in no other class at all.
        unseen = [word for word in ranked if self._having[word] < 2][: _WORDS_SEARCHED // 3]
        seen = [word for word in ranked if self._having[word] >= 2]
        words = (unseen + seen)[:_WORDS_SEARCHED] if self.size > _RERANKED else []
        hits = " + ".join(f"contains(lowered, '{word}')::INT * {own[word]:.6f}" for word in words)
        # A long text holds many words by chance.
        score = f"({hits or 0}) / pow(greatest(strlen(text), {len(text)}, 1), 0.3)"
        best = self._connection.sql(f"""
            SELECT * EXCLUDE (lowered) FROM searched WHERE {condition}
            ORDER BY {score} DESC, class_id LIMIT {_RERANKED}
        """)
        found = rows_of(best)
        for row in found:
            theirs = self._weights(row.pop("text"))
            cosine = sum(weight * theirs.get(word, 0) for word, weight in own.items())
            row["distance"] = round(max(1 - cosine, 0), 6)
        near = (row for row in found if row["distance"] < 1)
        return sorted(near, key=lambda row: (row["distance"], row["class_id"]))


def by_text(connection: duckdb.DuckDBPyConnection, own: Row, count: int) -> list[Row]:
    others = f"class_id <> {literal(own['class_id'])}"
    return TextIndex(connection).nearest(own["class_skeleton"] or "", others)[:count]
