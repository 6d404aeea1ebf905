"""How OpenRouter, Gemini, DeepSeek, Anthropic and Ollama differ, after their documentation."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

import httpx2
import pytest

import classmill
from classmill.core.settings import load_settings
from classmill.llm import asker
from classmill.llm.endpoint import open_endpoint
from classmill.llm.models import Sampling
from classmill.llm.responses import completion_of, retry_after
from tests.support.benchmarks import RIGHT, SKELETON, problem, write_benchmark
from tests.support.chat import JSON, ChatEndpoint, completion, error
from tests.support.commands import query
from tests.support.stores import open_store

pytestmark = pytest.mark.usefixtures("prefect")


@pytest.fixture(autouse=True)
def _quick_retries(monkeypatch):
    monkeypatch.setattr(asker, "_FIRST_DELAY", 0.001)


def generate(endpoint, *replies, problems=1, skeleton=SKELETON, **options):
    """The last reply is repeated."""
    left = list(replies)
    endpoint.reply = lambda *_: left.pop(0) if left[1:] else left[0]
    listed = (problem(f"T_{n}", skeleton=skeleton) for n in range(problems))
    return classmill.generate(write_benchmark(*listed), "m", **{"concurrency": 1} | options)


def with_usage(**usage):
    return 200, JSON, json.dumps(json.loads(completion(RIGHT)[2]) | {"usage": usage}).encode()


def test_a_failure_inside_a_200_is_asked_again_and_never_kept(endpoint):
    failures = (completion(RIGHT[:60], why) for why in ("error", "insufficient_system_resource"))
    summary = generate(endpoint, *failures, RIGHT)
    assert (summary["retries"], query("SELECT reply FROM replies")) == (2, [(RIGHT,)])


def test_the_budget_counts_thinking(endpoint):
    reply = with_usage(prompt_tokens=20, completion_tokens=424, total_tokens=1_016)
    summary = generate(endpoint, reply, problems=11, max_total_tokens=5_000)
    assert (summary["calls"], summary["reasoned"], summary["completion_tokens"]) == (4, 4, 4 * 996)


@pytest.mark.parametrize(
    ("usage", "counts"),
    [
        ({"promptTokens": 20, "completionTokens": 5, "totalTokens": 125}, (20, 105, True)),
        ({"promptTokens": "20", "completionTokens": 5.0, "totalTokens": 25}, (20, 5, False)),
        ({"input_tokens": 20, "output_tokens": 5}, (20, 5, False)),
        (
            {"promptTokenCount": 20, "candidatesTokenCount": 5, "thoughtsTokenCount": 100},
            (20, 105, True),
        ),
        (
            {"inputTokens": 20, "outputTokens": 105, "outputTokensDetails": {"reasoningTokens": 9}},
            (20, 105, True),
        ),
        (
            {
                "prompt_tokens": 20,
                "completion_tokens": 9,
                "reasoning_tokens": 4,
                "total_tokens": 29,
            },
            (20, 9, True),
        ),
        ({"completionTokens": 5, "totalTokens": 125}, (None, 125, False)),
        ({"promptTokens": True, "completionTokens": -1, "totalTokens": "nan"}, (None, None, False)),
    ],
)
@pytest.mark.parametrize("field", ["usage", "usageMetadata"])
def test_usage_is_read_in_any_usual_spelling(field, usage, counts):
    found = completion_of({"choices": [{"message": {"content": "x"}}], field: usage})
    assert (found.prompt_tokens, found.completion_tokens, found.reasoned) == counts


@pytest.mark.parametrize(
    ("body", "seconds"),
    [
        ([{"error": {"details": [{"retryDelay": "53s"}]}}], 53),
        ({"error": {"message": "Please try again in 1m2.5s."}}, 62.5),
        ({"error": {"message": "Try again in 250ms"}}, 0.25),
        ({"error": {"message": "Slow down"}}, None),
    ],
)
def test_a_wait_may_stand_in_the_body(body, seconds):
    assert retry_after(httpx2.Response(429, json=body)) == seconds


def test_a_limit_with_no_hint_is_outlasted(endpoint):
    assert generate(endpoint, *[error(429, "Slow down")] * 8, RIGHT)["complete"]


def test_one_services_headers_never_reach_another(endpoint, monkeypatch):
    monkeypatch.setenv(
        "OPENAI_CUSTOM_HEADERS", "X-Gate: secret\nauthorization: Bearer " + endpoint.key
    )
    monkeypatch.setenv("OPENAI_ORG_ID", "secret")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "secret")
    with ChatEndpoint() as other:
        other.key, other.reply = None, lambda *_: RIGHT
        endpoint.reply = other.reply
        for name in ("m", f"m@{other.url}/v1"):
            open_endpoint(name, load_settings()).complete("Hello", Sampling())
    main, elsewhere = (str(one.requests[0].headers) for one in (endpoint, other))
    assert main.count("secret") == 3 and "secret" not in elsewhere and endpoint.key not in elsewhere


def test_a_flagged_prompt_fails_alone_and_reserved_credit_is_waited_for(endpoint):
    flagged = error(403, "Your input was flagged for moderation")
    summary = generate(endpoint, flagged, error(402, "Soon", {"Retry-After": 0}), RIGHT, problems=3)
    assert (summary["failed"], summary["samples"], summary["stopped"]) == (1, 2, None)


@pytest.mark.parametrize(
    ("words", "asked"), [("Your credit is too low", 4), ("Prompt too long", 9)]
)
def test_failures_that_are_all_alike_stop_the_run(endpoint, words, asked):
    summary = generate(endpoint, error(400, words), problems=9)
    assert len(endpoint.requests) == asked and (words in (summary["stopped"] or "")) == (asked < 9)


@pytest.mark.usefixtures("bubblewrap")
def test_what_is_refused_or_cut_is_scored_and_marked(endpoint):
    ended = error(
        400, "Could not finish the message because max_tokens or model output limit was reached"
    )
    replies = completion("", "content_filter", 6_000), ended, completion(RIGHT, "stop", 4_096)
    summary = generate(
        endpoint, *replies, problems=3, skeleton=SKELETON + "# A long file\n" * 1_600
    )
    run = classmill.evaluate("bench.json", summary["answers"], metrics=())
    rows = query(
        "SELECT refused, truncated, prompt_cut, passed FROM sample_results ORDER BY task_id"
    )
    assert rows == [
        (True, False, False, False),
        (False, True, False, False),
        (False, False, True, True),
    ]
    assert [run[name] for name in ("empty", "refused", "truncated", "prompt_cut")] == [2, 1, 1, 1]


@pytest.mark.usefixtures("bubblewrap")
def test_further_fields_are_sent_and_make_another_run(endpoint, cli):
    generate(endpoint, with_usage(completion_tokens_details={"reasoning_tokens": 9}))
    words = "generate", "bench.json", "--model", "m", "--reasoning-effort", "high"
    summary = cli.json(*words, "--extra-body", '{"top_p": 0.5}', "--eval", "--seed", 7)
    assert endpoint.requests[1].body.count(b"reasoning_effort") == 1 == summary["calls"]
    assert (
        summary["eval"]["label"]
        == 'm, holistic, reasoning, {"reasoning_effort": "high", "top_p": 0.5}'
    )
    assert summary["eval"]["seed"] == 7
    assert "JSON object" in cli(*words, "--extra-body", "top_p=1", status=2).err


def test_of_two_equal_runs_the_second_waits(endpoint):
    endpoint.reply = lambda *_: time.sleep(0.3) or RIGHT
    benchmark = write_benchmark(*(problem(f"T_{n}") for n in range(3)))
    open_store().commit(lambda _: None)
    with ThreadPoolExecutor() as threads:
        runs = [
            threads.submit(copy_context().run, classmill.generate, benchmark, "m") for _ in "ab"
        ]
    assert sorted((one.result()["calls"], one.result()["cached"]) for one in runs) == [
        (0, 3),
        (3, 0),
    ]
    assert len(endpoint.answered) == 3
