"""The bodies of requests and replies, as the OpenAPI page shows them."""

from dataclasses import replace
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from classmill.adapters.orders import Judgement
from classmill.serving.limits import MOST_ANSWERS


class _Strict(BaseModel):
    """A misspelt field must not pass for an empty answer, which would earn a reward of 0."""

    model_config = ConfigDict(extra="forbid", strict=True)


class Part(BaseModel):
    type: str
    text: str | None = None


class Turn(BaseModel):
    role: str
    content: str | list[Part] | None


class Reply(_Strict):
    task_id: str
    completion: str | list[Turn] | None = Field(description="A model's reply, or chat messages.")


class Patch(_Strict):
    task_id: str
    patch: str = Field(description="A unified diff against the problem's workspace.")


class Files(_Strict):
    task_id: str
    files: dict[str, str | None] = Field(description="Each text by its path. Null deletes.")


class Answers(_Strict):
    answers: list[Reply | Patch | Files] = Field(max_length=MOST_ANSWERS)
    wanted: Literal["all_or_nothing", "partial_credit", "verdict"] = Field(
        "all_or_nothing",
        description="An all-or-nothing reward stops at the first failure, so its counts are null. "
        "The other two run all the tests.",
    )


class Judgements(BaseModel):
    judgements: list[Judgement] = Field(description="One for each answer, in their order.")


class Served(BaseModel):
    benchmark: str
    benchmark_hash: str
    problems: int


class Prompt(BaseModel):
    task_id: str
    prompt: str
    repository_name: str | None


class Dataset(BaseModel):
    rows: list[Prompt]
    left_out: dict[str, str] = Field(description="Why, by task_id.")


class Refusal(BaseModel):
    error: str


def without_messages(judgement: Judgement) -> Judgement:
    """An answer can put what it has learnt of the hidden tests into its exception."""
    return replace(judgement, message=None, not_taken=None, failed_tests=None)
