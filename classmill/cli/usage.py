"""What a command that asks a model says of its calls, and of its batch files."""

from typing import Any

from typer import Exit

from classmill.cli import output

_LINES_SHOWN = 5


def usage_rows(summary: dict[str, Any]) -> list[tuple[str, str]]:
    calls = {"made": summary["calls"], "answered already": summary["cached"]}
    tokens = "{prompt_tokens:,} in prompts, {completion_tokens:,} in replies".format_map(summary)
    return [
        ("Calls", output.listed(calls | {"tried again": summary["retries"]})),
        ("Tokens", tokens if summary["calls"] else ""),
    ]


def note_usage(summary: dict[str, Any]) -> None:
    for name in summary["refused_parameters"]:
        output.note(f"Warning: the endpoint takes no {name}, so it used its own.")
    if cut := summary["prompt_cut"]:
        output.note(
            f"Warning: the endpoint counted far fewer tokens than {output.count_of(cut, 'prompt')} "
            "had, so it may have cut them. Lengthen its context, as OLLAMA_CONTEXT_LENGTH does."
        )
    if summary["stopped"]:
        output.note(f"Stopped asking: {summary['stopped']}.")


def exit_if_waiting(summary: dict[str, Any], as_json: bool) -> None:
    if (batch := summary.get("batch")) is None:
        return
    output.note_each(f"Not used: {line}" for line in batch["left"][:_LINES_SHOWN])
    if (more := batch["lines_left"] - _LINES_SHOWN) > 0:
        output.note(f"Not used: {output.count_of(more, 'more line')}. --json names up to 100.")
    output.note_each(f"Asked again: {line}" for line in batch["errors"][:_LINES_SHOWN])
    if not summary["waiting"]:
        return
    note_usage(summary.get("usage", summary))
    if as_json:
        output.print_json(summary)
    else:
        output.print_rows(
            ("Waiting for", output.count_of(summary["waiting"], "request")),
            *(("To send", path) for path in batch["written"]),
            *(("Written earlier", path) for path in batch["unanswered_files"]),
        )
    output.note(
        "Give each file of requests once to a batch service, or to `vllm run-batch`. "
        f"Put the results into {batch['folder']} as .jsonl files, and run the same command again."
    )
    raise Exit(output.EXIT_INCOMPLETE)
