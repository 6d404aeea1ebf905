"""With a model that is always right, no strategy may fail."""

import json
from collections import Counter

import pytest

import classmill
from classmill.generation.strategies import STRATEGIES
from tests.support.benchmarks import pro_problem, problem, rows_of_run, write_benchmark
from tests.support.commands import query
from tests.support.machine import reference_file, tool
from tests.support.oracle import Oracle, asked_in

pytestmark = pytest.mark.usefixtures("bubblewrap")


def assert_call_counts(strategy, calls, methods):
    fixed = {"holistic": 1, "top-down": 2, "bottom-up": 2}
    assert calls == fixed[strategy] if strategy in fixed else methods <= calls <= methods + 2


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.slow
def test_both_kinds_of_skeleton_pass(cli, endpoint, strategy):
    problems = [problem("python"), pro_problem("markdown")]
    endpoint.reply = Oracle(problems)
    flags = ["--model", "m", "--strategy", strategy, "--eval", "--metrics", "none"]
    summary = cli.json("generate", write_benchmark(*problems), *flags)
    assert (summary["eval"]["pass_at_1"], summary["fallbacks"]) == (1, {})
    assert (summary["eval"]["model"], summary["eval"]["strategy"]) == ("m", strategy)
    for _, calls in query("SELECT task_id, count(*) FROM replies GROUP BY ALL"):
        assert_call_counts(strategy, calls, methods=3)
    assert not any("assertEqual" in prompt for prompt in endpoint.prompts)
    if strategy != "incremental":  # which shows the model its own earlier methods
        assert not any("sum(self.items)" in prompt for prompt in endpoint.prompts)
    again = cli.json("eval", "bench.json", "--samples", summary["out"], "--metrics", "none")
    assert again["run_id"] == summary["eval"]["run_id"]


@pytest.mark.slow
def test_every_strategy_passes_classeval(cli, endpoint):
    path = reference_file("classeval/ClassEval_data.json")
    # 25 and 49 need methods that their skeletons lack, and 69's constructor no longer runs.
    # 35 is slow, and 52 needs NLTK's data.
    left_out = {f"ClassEval_{number}" for number in (25, 49, 69, 35, 52)}
    problems = [one for one in json.loads(path.read_text()) if one["task_id"] not in left_out]
    benchmark, answers = write_benchmark(*problems), []
    for seed, strategy in enumerate(STRATEGIES):
        endpoint.reply, endpoint.answered = Oracle(problems, seed), []
        out = f"{strategy}.jsonl"
        cli("generate", benchmark, "--model", "m", "--strategy", strategy, "--out", out)
        calls = Counter(endpoint.reply.problem_of(prompt)["task_id"] for prompt in endpoint.prompts)
        for one in problems:
            assert_call_counts(strategy, calls[one["task_id"]], len(one["methods_info"]))
        with open(out) as file:
            answers += [json.loads(line) | {"sample": seed} for line in file]
    assert not any("```markdown" in prompt for prompt in endpoint.prompts)
    summary = classmill.evaluate(benchmark, answers, python=tool("classeval"), metrics=())
    failed = [row for row in rows_of_run(summary, "sample_results") if not row["passed"]]
    assert [(row["task_id"], row["sample"], row["message"]) for row in failed] == []
    assert summary["problems_scored"] >= 90


@pytest.mark.slow
def test_a_real_model_goes_through_generate_and_eval(cli, small_model):
    flags = ["--base-url", small_model, "--max-tokens", 80, "--strategy", "incremental", "--eval"]
    summary = cli.json("generate", write_benchmark(), "--model", "smollm2", *flags)
    assert (summary["calls"], summary["eval"]["samples"]) == (3, 1)
    replies = query("SELECT prompt, reply, completion_tokens FROM replies")
    assert sorted(asked_in(prompt)[1] for prompt, _, _ in replies) == ["add", "root", "total"]
    assert all(reply and 0 < tokens <= 80 for _, reply, tokens in replies)
