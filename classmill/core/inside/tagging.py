"""Records that cross into a sandbox or an exported task, as JSON with a tag for their type."""

from __future__ import annotations

import json
from binascii import a2b_base64, b2a_base64
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Callable

if TYPE_CHECKING:
    from typing import dataclass_transform
else:  # it only informs a type checker, and Python 3.8 lacks it

    def dataclass_transform(**_):
        return lambda kind: kind


_TAG, _BYTES = "\0", "bytes"  # no path or name has that character
_KINDS: dict[str, Callable[..., object]] = {_BYTES: lambda base64: a2b_base64(base64.encode())}


@dataclass_transform(field_specifiers=(field,))
class Message:
    """Each subclass is a dataclass. Its fields hold JSON's values, bytes or other messages."""

    def __init_subclass__(cls) -> None:
        dataclass(cls)
        if _KINDS.setdefault(cls.__name__, cls) is not cls:
            raise TypeError(f"two messages have the name {cls.__name__}")


def _tagged(value: Any) -> dict[str, Any]:
    if isinstance(value, bytes):
        return {_TAG: _BYTES, "base64": b2a_base64(value).decode()}
    return {_TAG: type(value).__name__, **vars(value)}


def _untagged(fields: dict[str, Any]) -> object:
    return _KINDS[fields.pop(_TAG)](**fields) if _TAG in fields else fields


# Bound now, as a test may mock `json`.
encode = json.JSONEncoder(default=_tagged).encode
decode = json.JSONDecoder(object_hook=_untagged).decode
