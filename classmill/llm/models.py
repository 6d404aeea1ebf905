"""What a model is asked, what it answers, and how that can fail."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from classmill.core.errors import ClassmillError, UsageError

Messages = list[dict[str, str]]
_TOKEN_LIMITS = ("length", "max_tokens", "model_length")


class Sampling(NamedTuple):
    temperature: float = 0.0
    max_tokens: int | None = None


class Completion(NamedTuple):
    text: str
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    finish_reason: str | None = None
    refused_parameters: tuple[str, ...] = ()

    @property
    def is_truncated(self) -> bool:
        return (self.finish_reason or "").lower() in _TOKEN_LIMITS


class EndpointError(ClassmillError):
    """The key, the model or the address is wrong, so no request can succeed."""


class RequestError(ClassmillError):
    """One request failed. That is never the model's wrong answer."""


class TransientRequestError(RequestError):
    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Model(Protocol):
    name: str
    base_url: str | None  # without credentials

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
    # A model that has spent its whole limit on thinking has answered, with nothing.
    if not completion.text.strip() and not completion.is_truncated:
        raise TransientRequestError(f"an empty reply (finish reason: {completion.finish_reason})")
    return completion


class CallableModel:
    base_url: str | None = None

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
