"""Ask GitHub one thing at a time, and wait as long as it says."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, Self
from urllib.parse import urlsplit

import httpx
from githubkit import GitHub
from githubkit.exception import RequestError, RequestFailed

from classmill.core.errors import ClassmillError, UsageError
from classmill.core.settings import Settings
from classmill.sources.spec import redact

_TIMEOUT_SECONDS = 60
_SECONDARY_WAIT_SECONDS = 60
_MAX_LIMITED_TRIES = 6
_LONGEST_WAIT_SECONDS = 2 * 3600  # an allowance is renewed every hour


class GitHubError(ClassmillError):
    """GitHub could not be asked, or would not answer."""


class GitHubTimeoutError(GitHubError):
    """GitHub kept failing on its side. A smaller request may pass."""


def require_token(settings: Settings) -> None:
    if not settings.github_token.strip():
        raise UsageError(
            "Searching needs a GitHub token, because GitHub counts pull requests and issues only "
            "for a signed-in client. Set GITHUB_TOKEN to one; it needs no permissions."
        )
    if not re.fullmatch(r"[!-~]+", settings.github_token.strip()):
        raise UsageError("The GitHub token holds characters that no token has. Copy it again.")


class Client:
    def __init__(
        self,
        settings: Settings,
        tell: Callable[[str], None],
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        require_token(settings)
        self.api_url = settings.github_api_url.rstrip("/")
        self._retries = settings.retries
        self._tell = tell
        self._sleep = sleep
        # An allowance that is used up, and the seconds to wait before drawing on it again.
        self._owed: dict[str, tuple[float, float]] = {}
        self._github = GitHub(
            settings.github_token.strip(),
            base_url=self.api_url,
            timeout=_TIMEOUT_SECONDS,
            http_cache=False,
            auto_retry=False,
        )

    def __enter__(self) -> Self:
        self._github.__enter__()  # type: ignore[no-untyped-call]
        return self

    def __exit__(self, *_: object) -> None:
        self._github.__exit__(None, None, None)

    def get(self, url: str, *, tolerate: tuple[int, ...] = (), **params: Any) -> httpx.Response:
        """GitHub's reply for a path, or for an address from a `link` header."""
        if "://" in url and urlsplit(url)[:2] != urlsplit(self.api_url)[:2]:
            raise GitHubError(
                f"Refused to send the token to {redact(url)}, a link on another host."
            )
        allowance = "search" if "/search/" in url else "core"
        return self._request(allowance, "GET", url, tolerate, params=params or None)

    def graphql(self, query: str, **variables: Any) -> dict[str, Any]:
        """The whole reply: it may hold both `data` and `errors`."""
        url = self.api_url.removesuffix("/v3") + "/graphql"
        reply = self._request(
            "graphql", "POST", url, (), json={"query": query, "variables": variables}
        )
        return dict(body_of(reply))

    def _request(
        self, allowance: str, method: str, url: str, tolerate: tuple[int, ...], **options: Any
    ) -> httpx.Response:
        limited = faults = 0
        while True:
            since, owed = self._owed.pop(allowance, (0.0, 0.0))
            if (left := owed - (time.monotonic() - since)) > 0:
                self._wait(left, f"GitHub's {allowance} allowance is used up")
            reply = self._send(method, url, options)
            if isinstance(reply, str) or reply.status_code >= 500:
                cause = reply if isinstance(reply, str) else f"status {reply.status_code}"
                if (faults := faults + 1) > self._retries:
                    kind = GitHubError if isinstance(reply, str) else GitHubTimeoutError
                    raise kind(f"No usable answer from {redact(self.api_url)}: {cause}.")
                self._sleep(min(4 ** (faults - 1), 60))
            elif _is_limit(reply):
                if (limited := limited + 1) > _MAX_LIMITED_TRIES:
                    raise GitHubError(f"GitHub still limits our requests: {_message(reply)}")
                self._wait(_seconds_to_wait(reply, limited), "GitHub's rate limit was reached")
            elif reply.is_success or reply.status_code in tolerate:
                if (seconds := _seconds_until_reset(reply)) is not None:
                    self._owed[allowance] = time.monotonic(), seconds
                return reply
            else:
                advice = " Check the token." if reply.status_code == 401 else ""
                raise GitHubError(f"GitHub answered {reply.status_code}: {_message(reply)}{advice}")

    def _send(self, method: str, url: str, options: dict[str, Any]) -> httpx.Response | str:
        """The reply, or why there was none."""
        try:
            return self._github.request(method, url, **options).raw_response
        except RequestFailed as error:
            return error.response.raw_response
        except RequestError as error:
            # The text of a protocol error may quote a header, and so the token.
            return type(error.__cause__).__name__

    def _wait(self, seconds: float, reason: str) -> None:
        if seconds > _LONGEST_WAIT_SECONDS:
            raise GitHubError(f"{reason}, and it asks for a wait of {seconds / 3600:.0f} hours.")
        self._tell(f"{reason}. Waiting {seconds:,.0f} s.")
        self._sleep(seconds)


def body_of(reply: httpx.Response) -> Any:
    try:
        return reply.json()
    except ValueError:
        url = redact(str(reply.url))
        raise GitHubError(f"{url} did not answer in JSON. Check github_api_url.") from None


def _message(reply: httpx.Response) -> str:
    with suppress(ValueError, AttributeError, TypeError):
        body = reply.json()
        parts = [body, *body.get("errors", ())]
        if said := [str(part["message"]).rstrip(".") + "." for part in parts if "message" in part]:
            return " ".join(said)[:500]
    return f"{reply.reason_phrase}."


def _is_limit(reply: httpx.Response) -> bool:
    if reply.status_code == 200:  # GraphQL says so in the body
        return reply.request.method == "POST" and "rate limit" in _message(reply).lower()
    is_spent = "retry-after" in reply.headers or reply.headers.get("x-ratelimit-remaining") == "0"
    if reply.status_code == 403:
        return is_spent or "rate limit" in _message(reply).lower()
    return reply.status_code == 429


def _seconds_until_reset(reply: httpx.Response) -> float | None:
    """The wait for a spent allowance, else None. By GitHub's clock, as ours may be wrong."""
    reset = reply.headers.get("x-ratelimit-reset", "")
    if reply.headers.get("x-ratelimit-remaining") != "0" or not reset.isdecimal():
        return None
    now = time.time()
    with suppress(ValueError):
        now = parsedate_to_datetime(reply.headers.get("date", "")).timestamp()
    return max(int(reset) - now, 0) + 1


def _seconds_to_wait(reply: httpx.Response, tries: int) -> float:
    backoff = 2.0 ** (tries - 1)
    if (told := reply.headers.get("retry-after", "")).isdecimal():
        return max(int(told), backoff)
    if (seconds := _seconds_until_reset(reply)) is not None:
        return max(seconds, backoff)
    return _SECONDARY_WAIT_SECONDS * backoff
