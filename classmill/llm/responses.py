"""Read what an OpenAI-compatible service has sent, in the dialects that services speak."""

import json
import math
import re
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

import httpx2

from classmill.llm.models import Completion

_DELAY = re.compile(
    r"(?:retry_?delay\W+|(?:retry|try again)(?: after| in) )"
    r"(?:(\d+)m(?!s))?(\d+(?:\.\d+)?) ?(ms|s)",
    re.I,
)
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])")
_COUNT = re.compile(r"(?:total_(?!token))?([a-z]+)_token(?:s|_count)")
_SENT, _RECEIVED = ("prompt", "input"), ("completion", "output", "candidates", "response")
_THOUGHT = "reasoning", "thinking", "thought", "thoughts"


def fields_of(value: Any) -> dict[str, Any]:
    """A JSON object with its names in snake case, as some services spell them in camel case."""
    pairs = value.items() if isinstance(value, dict) else ()
    return {_WORD_START.sub("_", name).lower(): one for name, one in pairs}


def completion_of(reply: Any) -> Completion:
    """The completion in a reply's JSON. Any other shape raises as indexing it would."""
    reply, choice = fields_of(reply), fields_of({**reply["choices"][0]})
    message, reason = fields_of({**(choice.get("message") or {})}), choice.get("finish_reason")
    text = message.get("content") or message.get("refusal") or ""
    if isinstance(text, list):
        text = "".join(part.get("text") or "" for part in text)
    if not isinstance(text, str):
        raise TypeError
    if choice.get("error") or reply.get("error"):
        reason = "error"
    elif message.get("refusal"):
        reason = "refusal"
    sent, received, thought = _tokens_in(reply.get("usage") or reply.get("usage_metadata"))
    shown = message.get("reasoning_content") or message.get("reasoning")
    reasoned = bool(thought or shown or text.lstrip().startswith("<think"))
    return Completion(
        text, sent or None, received or None, reason and str(reason), reasoned=reasoned
    )


def _tokens_in(usage: Any) -> tuple[int, int, bool]:
    """Those sent, those received with any thinking, and whether there was some. 0 is unknown."""
    usage = fields_of(usage)
    sent, stated, total = (_count(usage, *kinds) for kinds in (_SENT, _RECEIVED, ["total"]))
    details = usage.get("completion_tokens_details") or usage.get("output_tokens_details")
    beside, within = _count(usage, *_THOUGHT), _count(fields_of(details), *_THOUGHT)
    # Some leave thinking out of the reply's count, and charge for it. A total settles that.
    received = max(total - sent, stated) if total else max(stated + beside, within)
    return sent, received, bool(beside or within or (sent and received > stated > 0))


def _count(usage: dict[str, Any], *kinds: str) -> int:
    for name, value in usage.items():
        if (named := _COUNT.fullmatch(name)) and named[1] in kinds:
            with suppress(ValueError):  # it may be written as text, or as 12.0
                if 0 < (number := float(str(value))) < 2**31:
                    return int(number)
    return 0


def message_in(response: httpx2.Response) -> str:
    with suppress(ValueError, RecursionError):
        found = response.json()
        found = found[0] if isinstance(found, list) and found else found
        for name in ("error", "message", "detail"):
            found = found.get(name) or found if isinstance(found, dict) else found
        return found if isinstance(found, str) else json.dumps(found)
    return response.text[:2000]


def retry_after(response: httpx2.Response) -> float | None:
    for name, unit in ("retry-after-ms", 0.001), ("retry-after", 1):
        with suppress(KeyError, ValueError):
            if math.isfinite(number := float(response.headers[name])):
                return max(number * unit, 0)
    with suppress(KeyError, ValueError):
        moment = parsedate_to_datetime(response.headers["retry-after"])
        moment = moment.replace(tzinfo=moment.tzinfo or UTC)
        return max((moment - datetime.now(UTC)).total_seconds(), 0)
    if told := _DELAY.search(response.text[:20_000]):
        return 60 * int(told[1] or 0) + float(told[2]) / (1000 if told[3] == "ms" else 1)
    return None
