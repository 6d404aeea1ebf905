"""A model behind an OpenAI-compatible endpoint."""

import json
import os
import re
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, urlsplit

# The client uses httpx if it finds it in `sys.modules`, even while Prefect is still importing it.
import httpx  # noqa: F401
import httpx2
import openai

from classmill.core.errors import UsageError
from classmill.core.settings import Settings
from classmill.llm.models import (
    ABOUT_ONE_PROMPT,
    Completion,
    EndpointError,
    RequestError,
    Sampling,
    TransientRequestError,
)
from classmill.llm.responses import completion_of, message_in, retry_after

_CONNECT_SECONDS = 15
_WRONG_SETUP = (401, 402, 403, 404, 405)
_MAY_PASS = (408, 409, 425, 429)
_NAMES_SETUP = re.compile(
    r"api[ _-]?key|insufficient_quota|model_not_found|(?:invalid|unknown|no such) model"
    r"|model\b.{0,100}\b(?:not found|does not exist|is not a valid)",
    re.I,
)
_IS_REFUSAL = re.compile(
    r"unsupported|not support|unknown|unrecogni[sz]ed|not (?:permitted|allowed)|only the default"
    r"|deprecated|may only be|instead",
    re.I,
)
_RAN_OUT_OF_TOKENS = re.compile(r"(?:max_\w*tokens|output limit)\b.{0,60}\breached", re.I)
_OUR_FIELDS = (
    "model",
    "messages",
    "temperature",
    "max_tokens",
    "max_completion_tokens",
    "n",
    "stream",
)
_SPECIFICATION = re.compile(r"(.*?)(?:@(https?://[^#]*)(?:#(\w+))?)?", re.S)


def open_endpoint(specification: str, settings: Settings) -> "Endpoint":
    """`NAME`, or `NAME@URL` for another endpoint, with `#VARIABLE` if that holds its key."""
    found = _SPECIFICATION.fullmatch(specification.strip())
    assert found is not None
    name, url, variable = found.groups()
    if not name:
        raise UsageError("The model's name is empty. Give it as the endpoint spells it.")
    if variable and not os.environ.get(variable):
        raise UsageError(f"{variable} should hold the key for {name}, but is not set.")
    is_main = url is None or url.rstrip("/") == settings.base_url.rstrip("/")
    # One service's key is never sent to another.
    key = os.environ[variable] if variable else settings.api_key if is_main else ""
    address, extra = url or settings.base_url, _extra_body(settings)
    return Endpoint(name, address, key.strip(), settings.model_timeout, extra, is_main)


def _extra_body(settings: Settings) -> str | None:
    try:
        fields = json.loads(settings.extra_body or "{}")
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise UsageError("--extra-body: give a JSON object, such as '{\"top_p\": 0.95}'.")
    if taken := [name for name in _OUR_FIELDS if name in fields]:
        raise UsageError(f"--extra-body: classmill sets {taken[0]} itself. Use its own flag.")
    fields |= {"reasoning_effort": settings.reasoning_effort} if settings.reasoning_effort else {}
    return json.dumps(fields, sort_keys=True) if fields else None


def _without_ambient_headers(key: str) -> dict[str, Any]:
    """Headers that cancel those which the environment has for the main service."""
    lines = os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
    names = [line.partition(":")[0].strip() for line in lines if ":" in line]
    names += ["OpenAI-Organization", "OpenAI-Project"]
    omitted = {name: openai.Omit() for name in names if name.lower() != "authorization"}
    return {**omitted, "Authorization": f"Bearer {key}"}


class Endpoint:
    def __init__(
        self,
        name: str,
        url: str,
        key: str,
        timeout: float,
        extra_body: str | None = None,
        is_main: bool = True,
    ) -> None:
        try:
            parts = urlsplit(url.strip())
            is_address = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_address = False
        if not is_address:
            raise UsageError("--base-url: give an address such as http://localhost:8000/v1.")
        if not (key.isascii() and key.isprintable()):
            raise UsageError("The API key holds a character that no key has. Copy it again.")
        path = parts.path.rstrip("/").removesuffix("/chat/completions")
        self.name = name
        self.base_url: str | None = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"
        self.extra_body = extra_body
        self.identity = name, self.base_url, *filter(None, [extra_body])
        query = dict(parse_qsl(parts.query))
        hidden = (key, parts.password, *query.values())
        self._secrets = [one for one in hidden if one and len(one) > 5]
        self._has_key, self._has_answered = bool(key), False
        self._refused: set[str] = set()
        self._client = openai.OpenAI(
            base_url=f"{parts.scheme}://{parts.netloc}{path}",
            api_key=key or "none",
            default_query=query,
            default_headers=None if is_main else _without_ambient_headers(key or "none"),
            max_retries=0,
            timeout=httpx2.Timeout(timeout, connect=min(timeout, _CONNECT_SECONDS)),
        )

    def complete(self, prompt: str, sampling: Sampling) -> Completion:
        while True:
            body = self.body_for(prompt, sampling)
            try:
                response = self._client.post(
                    "/chat/completions", cast_to=httpx2.Response, body=body
                )
            except openai.APIStatusError as error:
                response = error.response
            except openai.APIConnectionError as error:
                raise self._connection_error(error.__cause__ or error) from None
            if not self.learns_refusal(response, body):
                return self.completion_in(response, sampling, body)

    def body_for(self, prompt: str, sampling: Sampling) -> dict[str, Any]:
        messages = [{"role": "user", "content": prompt}]
        extra = json.loads(self.extra_body or "{}")
        return {"model": self.name, "messages": messages, **self._parameters(sampling), **extra}

    def _parameters(self, sampling: Sampling) -> dict[str, Any]:
        limit = "max_completion_tokens" if "max_tokens" in self._refused else "max_tokens"
        wanted = {"temperature": sampling.temperature, limit: sampling.max_tokens}
        return {k: v for k, v in wanted.items() if v is not None and k not in self._refused}

    def learns_refusal(self, response: httpx2.Response, body: dict[str, Any]) -> bool:
        """Whether the endpoint refused a parameter, as reasoning models do. It is not resent."""
        if response.status_code not in (400, 422):
            return False
        text = message_in(response)
        with suppress(ValueError, LookupError, TypeError):
            text += f" {response.json()['error']['param']}"
        sent = body.keys() & {"temperature", "max_tokens", "max_completion_tokens"}
        named = {name for name in sent if name in text and _IS_REFUSAL.search(text)}
        self._refused |= named
        return bool(named)

    def _scrubbed(self, text: str) -> str:
        """A server's message on one line, without the key, which it may quote."""
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return " ".join(text.split())[:500]

    def _connection_error(self, cause: BaseException) -> Exception:
        text = self._scrubbed(f"{type(cause).__name__}: {cause}")
        is_unreached = isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout)
        if is_unreached and not self._has_answered and "reset" not in text:
            return EndpointError(f"Cannot reach {self.base_url} ({text}). Check --base-url.")
        return TransientRequestError(text)

    def _status_error(self, response: httpx2.Response) -> Exception:
        status = response.status_code
        text = f"{status}: {self._scrubbed(message_in(response))}"
        is_limit = status == 429 and "insufficient_quota" not in response.text
        if status == 402 and (delay := retry_after(response)) is not None:
            return TransientRequestError(text, delay)  # credit that open requests have reserved
        names_setup = not is_limit and _NAMES_SETUP.search(response.text[:2000])
        if status == 403 and (ABOUT_ONE_PROMPT.search(response.text) or self._has_answered):
            return RequestError(text)
        if status in _WRONG_SETUP or (status in (400, 422, 429) and names_setup):
            advice = "Check --model and --base-url, which usually ends in /v1"
            if status in (401, 403):
                advice = f"{'Check' if self._has_key else 'Set'} OPENAI_API_KEY"
            elif status in (402, 429):
                advice = "Add credit, and run the same command again"
            return EndpointError(f"{self.base_url} answered {text.rstrip('.')}. {advice}.")
        self._has_answered = True
        if status in _MAY_PASS or status >= 500:
            return TransientRequestError(text, retry_after(response), is_limit)
        return RequestError(text)

    def completion_in(
        self, response: httpx2.Response, sampling: Sampling, body: dict[str, Any]
    ) -> Completion:
        is_cut_off = response.status_code == 400 and _RAN_OUT_OF_TOKENS.search(response.text)
        if not (response.is_success or is_cut_off):
            raise self._status_error(response)
        try:
            cut_off = Completion("", None, sampling.max_tokens, "length")
            completion = cut_off if is_cut_off else completion_of(response.json())
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            shown = f"no chat completion: {self._scrubbed(message_in(response)) or 'nothing'}"
            if response.text.lstrip().startswith("<") and not self._has_answered:
                raise EndpointError(f"{self.base_url} sent {shown}. Check --base-url.") from None
            raise TransientRequestError(shown) from None
        self._has_answered = True
        refused = [] if "temperature" in body else ["temperature"]
        if sampling.max_tokens and not body.keys() & {"max_tokens", "max_completion_tokens"}:
            refused.append("max_tokens")
        return completion._replace(refused_parameters=tuple(refused))
