"""Near-duplicates among real classes, against exact Jaccard over Python's own tokenizer."""

import ast
import io
import keyword
import random
import re
import textwrap
import tokenize

import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_matrix

from classmill.screening.copies import Copies, find_duplicates
from classmill.screening.similar import SimilarityIndex, TokenSets
from classmill.screening.tokens import with_tokens
from tests.support.releases import installed_files

CLASSES, PLANTED = 5_000, 1_000
PACKAGES = ("rich", "pydantic", "prefect", "sqlalchemy", "great-expectations", "pygments", "mypy")
LAYOUT = ("COMMENT", "NL", "NEWLINE", "INDENT", "DEDENT", "ENDMARKER")


def token_texts(code):
    lines, depth = code.split("\n"), 0
    for token in tokenize.generate_tokens(io.StringIO(code).readline):
        kind = tokenize.tok_name[token.type]
        if kind.endswith("STRING_START") and (depth := depth + 1) == 1:
            start = token.start
        elif kind.endswith("STRING_END") and (depth := depth - 1) == 0:
            text = "\n".join([*lines[start[0] - 1 : token.end[0] - 1], ""])
            yield (text + lines[token.end[0] - 1][: token.end[1]])[start[1] :]
        elif not depth and kind not in LAYOUT:
            yield token.string


def exact_tokens(code):
    def plain(text):
        if not (quoted := re.match(r"(\w*)(\"\"\"|'''|[\"'])", text)):
            return text
        inside = text[quoted.end() :].rstrip("\"'")
        return quoted[1], re.sub(r"\s*\n\s*", "\n", inside)

    return set(map(plain, token_texts(code)))


def real_classes():
    found = {}
    for package in PACKAGES:
        for path, data in sorted(installed_files(package).items()):
            if path.endswith(".py") and data.count(b"\nclass ") > 1 and len(found) < CLASSES:
                lines = data.decode().split("\n")
                for node in ast.parse(data).body:
                    if isinstance(node, ast.ClassDef):
                        code = "\n".join(lines[node.lineno - 1 : node.end_lineno])
                        found[textwrap.dedent(code) + "\n"] = None
    assert len(found) >= CLASSES
    return list(found)[:CLASSES]


def edited(code, chance):
    """Renames up to a sixth of its names, so that the copies fall on both sides of 0.85."""
    names = sorted({t for t in token_texts(code) if t.isidentifier() and not keyword.iskeyword(t)})
    names = [name for name in names if len(name) > 2] or names
    for name in chance.sample(names, chance.randint(1, max(len(names) // 6, 1))):
        code = re.sub(rf"\b{name}\b", f"{name}_{chance.randrange(10**6)}", code)
    return code + chance.choice(["", "# Copied\n"])


def similarities(codes):
    sets, numbers = [exact_tokens(code) for code in codes], {}
    columns = [numbers.setdefault(token, len(numbers)) for one in sets for token in one]
    sizes = np.array([len(one) for one in sets])
    holds = csr_matrix((np.ones(len(columns), np.int32), columns, [0, *np.cumsum(sizes)]))
    common = (holds @ holds.T).toarray()
    return common / (sizes[:, None] + sizes[None, :] - common)


@pytest.mark.slow
def test_recall_is_high_and_no_pair_below_the_threshold_is_dropped():
    chance, codes = random.Random(0), real_classes()
    codes += [edited(code, chance) for code in chance.sample(codes, PLANTED)]
    labels = list(map(str, range(len(codes))))
    names = [re.match(r"class (\w+)", code)[1] for code in codes]
    frame = pl.DataFrame({"human_written_code": codes, "name": names, "fingerprint": labels})
    dropped, _ = find_duplicates(Copies(with_tokens(frame)), list(range(len(codes))))

    exact = similarities(codes)
    for row, match in dropped.items():
        assert exact[row, match.row] >= 0.85
        assert match.similarity == pytest.approx(exact[row, match.row])
        assert match.row < row and match.row not in dropped
    is_kept = np.array([row not in dropped for row in range(len(codes))])
    missed = [
        row for row in np.flatnonzero(is_kept) if (exact[row, :row][is_kept[:row]] >= 0.85).any()
    ]
    assert len(dropped) >= 400
    assert len(dropped) / (len(dropped) + len(missed)) >= 0.95


def test_classes_of_one_shape_are_not_all_compared(monkeypatch):
    shape = "class A{0}:\n    def f(self, x):\n        if x > {0}:\n"
    shape += "            return [x, 'k{0}']\n        return not x\n"
    codes = [shape.format(n) for n in range(600)] + [shape.format(7) + "        pass\n"]
    labels = list(map(str, range(len(codes))))
    frame = pl.DataFrame({"human_written_code": codes, "name": labels, "fingerprint": labels})
    compared, similar = [], SimilarityIndex._similar
    monkeypatch.setattr(
        SimilarityIndex,
        "_similar",
        lambda own, row, rows: compared.extend(rows) or similar(own, row, rows),
    )
    dropped, _ = find_duplicates(Copies(with_tokens(frame)), list(range(len(codes))))
    assert {row: match.row for row, match in dropped.items()} == {600: 7} and len(compared) < 600


def test_the_index_finds_exactly_the_similar_pairs():
    chance = random.Random(0)
    sets = [{*range(n % 7, 18), *chance.sample(range(20, 26 + n % 40), n % 4)} for n in range(400)]
    index = SimilarityIndex(TokenSets(pl.Series(map(list, sets))))
    for row, own in enumerate(sets):
        exact = [n for n in range(row) if 100 * len(own & sets[n]) >= 85 * len(own | sets[n])]
        assert [n for n, _ in index.matches(row)] == exact
        index.add(row)
