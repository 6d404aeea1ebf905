"""Reduce classes to what copies are found by: a key for exact copies, and a set of tokens."""

import polars as pl

# With fewer distinct tokens than this, unrelated classes often have the same code.
MIN_TOKENS = 20
# Two exceptions this short may differ only in their names, and still be 0.86 similar.
_MOST_LINES_OF_TINY = 3

_TOKEN = "|".join(
    [
        r"#[^\n]*",
        *(
            rf"(?i:[rbuft]{{0,2}})(?:{q}{q}{q}(?s:[^\\]|\\.)*?{q}{q}{q}|{q}(?s:[^\\\n{q}]|\\.)*{q})"
            for q in "\"'"
        ),
        r"\.?[0-9][0-9_]*\.?[0-9_]*[eE][-+][0-9_]+[jJ]?|[0-9][0-9_]*\.\w*|\.[0-9]\w*|\w+",
        r"\.\.\.|->|(?:\*\*|//|<<|>>|[-+*/%&|^@<>=!:])=|\*\*|//|<<|>>|[^\s\\]",
    ]
)


def with_tokens(classes: pl.DataFrame) -> pl.DataFrame:
    """Adds `tokens` (hashes) and `copy_key` for `human_written_code`, `name` and `fingerprint`.

    The hashes are Polars' own, so they are never stored.
    """
    token = pl.element()
    # Which quotes a string has, and how its lines are indented, is layout.
    plain = token.str.replace_all(r"""^([A-Za-z]*)(?:\"\"\"|''')|^([A-Za-z]*)["']""", "${1}${2}'")
    plain = plain.str.strip_chars_end("\"'").str.replace_all(r"\s*\n\s*", "\n")
    found = pl.col("human_written_code").str.extract_all(_TOKEN)
    classes = classes.with_columns(
        tokens=found.list.unique()
        .list.eval(plain.filter(~token.str.starts_with("#")).hash())
        .list.unique()
    )
    # A fingerprint ignores docstrings, which are all that tells one small class from another.
    is_small = pl.col("tokens").list.len() < MIN_TOKENS
    docstrings = (
        pl.when(is_small)
        .then("human_written_code")
        .str.extract_all(_TOKEN)
        .list.eval(plain.filter(token.str.contains("^[A-Za-z]*[\"']")))
        .list.join("\0")
    )
    # Shifted by its name, a tiny class's tokens are shared only with a tiny class of that name.
    lines = pl.col("human_written_code").str.count_matches(r"(?m)^[ \t]*[^\s#]")
    shift = pl.when(lines <= _MOST_LINES_OF_TINY).then(pl.col("name").hash()).otherwise(0)
    return classes.with_columns(
        tokens=pl.col("tokens") + shift,
        copy_key=pl.concat_str(
            "fingerprint", "name", docstrings.fill_null(""), separator=" "
        ).hash(),
    )
