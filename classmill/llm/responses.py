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


def completion_of(reply: Any) -> Completion:
    """The completion in a reply's JSON. Any other shape raises as indexing it would."""
    choice = reply["choices"][0]
    message, reason = choice.get("message") or {}, choice.get("finish_reason")
    text = message.get("content") or message.get("refusal") or ""
    if isinstance(text, list):
        text = "".join(part.get("text") or "" for part in text)
    if not isinstance(text, str):
        raise TypeError
    if choice.get("error") or reply.get("error"):
        reason = "error"
    elif message.get("refusal"):
        reason = "refusal"
    usage = reply["usage"] if isinstance(reply.get("usage"), dict) else {}
    names = "prompt_tokens", "completion_tokens", "total_tokens"
    sent, received, total = (_count(usage.get(name)) for name in names)
    # Some leave thinking out of the second, and charge for it.
    hidden = max(total - sent - (received or 0), 0) if total and sent else 0
    details = usage.get("completion_tokens_details")
    thought = isinstance(details, dict) and _count(details.get("reasoning_tokens"))
    shown = message.get("reasoning_content") or message.get("reasoning")
    reasoned = bool((hidden and received) or thought or shown or text.lstrip().startswith("<think"))
    received = (received or 0) + hidden if hidden else received
    return Completion(text, sent, received, reason and str(reason), reasoned=reasoned)


def _count(value: Any) -> int | None:
    return value if type(value) is int and 0 <= value < 2**31 else None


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
