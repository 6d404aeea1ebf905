"""Read, join and judge SPDX expressions."""

import re
from collections.abc import Collection, Iterable

from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression

_MAX_LENGTH = 1_000
_OLD_GNU_NAME = re.compile(r"\b([AL]?GPL-\d\.\d)(\+|(?!-))")


def canonical(text: str) -> str | None:
    """None if it is not a valid expression."""
    if len(text) > _MAX_LENGTH:
        return None
    try:
        expression = canonicalize_license_expression(text)
    except (InvalidLicenseExpression, MemoryError):
        return None
    return _OLD_GNU_NAME.sub(lambda m: m[1] + ("-or-later" if m[2] else "-only"), expression)


def all_of(expressions: Iterable[str]) -> str | None:
    """Where several licences are found, we cannot tell which part each covers, so all apply."""
    parts = set()
    for expression in expressions:
        parts.update([expression] if " OR " in expression else expression.split(" AND "))
    if len(parts) < 2:
        return next(iter(parts), None)
    return " AND ".join(f"({part})" if " OR " in part else part for part in sorted(parts))


def is_allowed(expression: str, allowed: Collection[str]) -> bool:
    """`allowed` holds identifiers in lower case. An exception only ever adds permissions."""
    words = re.findall(r"[()]|[^\s()]+", re.sub(r" WITH [^\s()]+", "", expression))[::-1]

    def either() -> bool:
        choices = [both()]
        while words[-1:] == ["OR"]:
            words.pop()
            choices.append(both())
        return any(choices)

    def both() -> bool:
        needed = [single()]
        while words[-1:] == ["AND"]:
            words.pop()
            needed.append(single())
        return all(needed)

    def single() -> bool:
        if (word := words.pop()) != "(":
            return word.lower().removesuffix("+") in allowed
        inner = either()
        words.pop()
        return inner

    return either()
