"""Read the answers in a log of Inspect."""

import json
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from classmill.core.errors import UsageError
from classmill.core.jsonfiles import Record
from classmill.problems.benchmarks import Benchmark

_SCORER = "graded"
_EFFORT = "reasoning_effort", "reasoning_tokens", "effort"


def is_log(records: list[tuple[str, Record]]) -> bool:
    """In its JSON form."""
    return len(records) == 1 and {"eval", "status"} <= records[0][1].keys()


def read_log(path: Path, benchmark: Benchmark) -> list[tuple[str, Record]]:
    """A sample that ended in an error has no answer, and is not a wrong one."""
    try:
        from inspect_ai.log import read_eval_log
    except ImportError:
        raise UsageError(
            f'{path} needs the inspect extra. In classmill\'s folder: pip install ".[inspect]"'
        ) from None
    try:
        log = read_eval_log(str(path.absolute()), resolve_attachments=True)
    except (OSError, ValueError, KeyError, BadZipFile) as error:
        raise UsageError(f"{path} is not a log of Inspect: {error!s:.200}") from None
    answered_hash = (log.eval.metadata or {}).get("benchmark_hash")
    if answered_hash not in (None, benchmark.hash, *benchmark.other_hashes):
        raise UsageError(
            f"{path} answers a benchmark with the hash {answered_hash}, and {benchmark.name} has "
            f"{benchmark.hash}. Name the one that was answered; an edition is NAME@N."
        )
    asked = log.eval.model_generate_config
    labels = {
        "model": log.eval.model,
        "strategy": "inspect agent" if log.eval.task.endswith("agent") else "inspect",
        "temperature": asked.temperature,
        "max_tokens": asked.max_tokens,
        **{name: log.eval.task_args.get(name) for name in ("docs", "context")},
    }
    effort = {n: value for n in _EFFORT if (value := getattr(asked, n, None)) is not None}
    labels["extra_body"] = json.dumps(effort, sort_keys=True) if effort else None
    labels["docs"] = None if labels["docs"] == "all" else labels["docs"]
    answered = [sample for sample in log.samples or () if sample.error is None]
    if log.eval.task.endswith("agent"):  # its answer is files, which only the scorer has read
        answered = [sample for sample in answered if _SCORER in (sample.scores or {})]
    if not answered:
        raise UsageError(
            f"{path} holds no answer. Its status is {log.status}; an agent's run must be scored."
        )
    return [(f"{path}, sample {one.id}", labels | _record_of(one)) for one in answered]


def _record_of(sample: Any) -> Record:
    score, usage = (sample.scores or {}).get(_SCORER), list(sample.model_usage.values())
    ending = sample.output.stop_reason if sample.output.choices else None
    reply = score.answer if score else sample.output.completion
    files = (score.metadata or {}).get("files") if score else None
    received = sum(one.output_tokens for one in usage)
    return {
        "task_id": str(sample.id),
        "sample": sample.epoch - 1,
        **({"completion": reply} if files is None else {"files": files}),
        "truncated": ending in ("max_tokens", "model_length"),
        "refused": ending == "content_filter",
        "reasoned": any(one.reasoning_tokens for one in usage),
        "prompt_tokens": sum(one.total_tokens for one in usage) - received,
        "completion_tokens": received,
    }
