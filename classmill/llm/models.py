"""What a model is asked, what it answers, and how that can fail."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from classmill.core.errors import ClassmillError, UsageError
from classmill.core.tokens import estimate_tokens

Messages = list[dict[str, str]]
_TOKEN_LIMITS = ("length", "max_tokens", "model_length")
_IS_A_FAULT = re.compile(r"error|insufficient|abort|cancel|fail|time_?out|overload|interrupt", re.I)
_IS_A_REFUSAL = re.compile(r"filter|refus|safety|prohibit|recit|block|guardrail|sensitive", re.I)
ABOUT_ONE_PROMPT = re.compile(
    r"flagged|moderat|content[ _](?:polic|filter|manage)|usage polic|guardrail|safety"
    r"|context[ _](?:length|window|size)|too (?:long|large)|maximum context"
    r"|token count|_tokens|\d tokens|\blength\b|\brisk",
    re.I,
)
# Of the estimate: the first always shows a cut, and the second does at a power of two.
_FAR_UNDER, _UNDER, _FEWEST_MISSING = 0.6, 0.9, 200


class Sampling(NamedTuple):
    temperature: float = 0.0
    max_tokens: int | None = None


class Completion(NamedTuple):
    text: str
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    finish_reason: str | None = None
    refused_parameters: tuple[str, ...] = ()
    reasoned: bool | None = None

    @property
    def is_truncated(self) -> bool:
        return (self.finish_reason or "").lower() in _TOKEN_LIMITS

    @property
    def is_refusal(self) -> bool:
        return bool(_IS_A_REFUSAL.search(self.finish_reason or ""))

    @property
    def is_a_fault(self) -> bool:
        """Whether the provider failed midway, and sent what it had by then."""
        return bool(_IS_A_FAULT.search(self.finish_reason or ""))

    def has_missed_part_of(self, prompt: str) -> bool:
        read, sent = self.prompt_tokens, estimate_tokens(prompt)
        if not read or sent - read < _FEWEST_MISSING:
            return False
        is_at_a_limit = any(abs(read - 2**power) <= 8 for power in range(11, 20))
        return read < sent * (_UNDER if is_at_a_limit else _FAR_UNDER)


class EndpointError(ClassmillError):
    """The key, the model or the address is wrong, so no request can succeed."""


class RequestError(ClassmillError):
    """One request failed. That is never the model's wrong answer."""


class TransientRequestError(RequestError):
    def __init__(
        self, message: str, retry_after: float | None = None, is_limit: bool = False
    ) -> None:
        super().__init__(message)
        self.retry_after, self.is_limit = retry_after, is_limit


class Model(Protocol):
    name: str
    base_url: str | None  # without credentials
    extra_body: str | None  # further fields of each request, as JSON

    def complete(self, prompt: str, sampling: Sampling, /) -> Completion: ...


class Question(NamedTuple):
    model: Model
    prompt: str
    sampling: Sampling
    task_id: str
    strategy: str
    step: str
    sample: int = 0


def require_text(completion: Completion) -> Completion:
    if completion.is_a_fault:
        raise TransientRequestError(
            f"the provider failed (finish reason: {completion.finish_reason})"
        )
    # A model that refuses, or has spent its whole limit on thinking, has answered with nothing.
    if not (completion.text.strip() or completion.is_truncated or completion.is_refusal):
        raise TransientRequestError(f"an empty reply (finish reason: {completion.finish_reason})")
    return completion


class CallableModel:
    base_url: str | None = None
    extra_body: str | None = None

    def __init__(self, function: Callable[[Messages], Any], name: str | None) -> None:
        # Replies are kept by name, and all lambdas have the same one.
        self.is_named = name is not None
        self.name = name or getattr(function, "__name__", type(function).__name__)
        self._function = function

    def complete(self, prompt: str, _sampling: Sampling) -> Completion:
        try:
            text = self._function([{"role": "user", "content": prompt}])
        except Exception as error:
            raise RequestError(f"{type(error).__name__}: {error}") from None
        if not isinstance(text, str):
            raise UsageError(f"The model must return text, but returned {type(text).__name__}.")
        return Completion(text)
