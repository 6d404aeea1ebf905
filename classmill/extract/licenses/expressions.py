"""Read, join and judge SPDX expressions."""

import re
from collections.abc import Collection, Iterable

from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression

_MAX_LENGTH = 1_000
_HOLDS = "\0"  # stands for a part in brackets that is satisfied
_OLD_GNU_NAME = re.compile(r"\b([AL]?GPL-\d\.\d)(\+|(?!-))")


def canonical(text: str) -> str | None:
    """The SPDX expression in its standard spelling, or None if it is not valid."""
    if len(text) > _MAX_LENGTH:
        return None
    try:
        expression = canonicalize_license_expression(text)
    except (InvalidLicenseExpression, MemoryError):
        return None
    return _OLD_GNU_NAME.sub(lambda m: m[1] + ("-or-later" if m[2] else "-only"), expression)


def all_of(expressions: Iterable[str]) -> str | None:
    """The expressions joined by AND, as we cannot tell which part of the code each covers."""
    parts = set()
    for expression in expressions:
        parts.update([expression] if " OR " in expression else expression.split(" AND "))
    if len(parts) < 2:
        return next(iter(parts), None)
    return " AND ".join(f"({part})" if " OR " in part else part for part in sorted(parts))


def is_allowed(expression: str, allowed: Collection[str]) -> bool:
    """Whether the allowed licences, which are in lower case, satisfy a canonical expression."""
    expression = re.sub(r" WITH [^\s()]+", "", expression)  # an exception only adds permissions

    def holds(flat: str) -> bool:
        choices = (choice.lower().split(" and ") for choice in flat.split(" OR "))
        return any(
            all(name == _HOLDS or name.removesuffix("+") in allowed for name in names)
            for names in choices
        )

    while inner := re.search(r"\(([^()]*)\)", expression):
        expression = expression.replace(inner[0], _HOLDS if holds(inner[1]) else "")
    return holds(expression)
