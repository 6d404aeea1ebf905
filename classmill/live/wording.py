"""What an update says of itself, in a terminal and in the Prefect UI alike."""

from classmill.store.results import Row


def outcome_of(summary: Row) -> str:
    if failures := summary["gate"]["failures"]:
        return f"nothing was added, as {len(failures)} of {summary['gate']['checks']} checks failed"
    if summary["waiting"]:
        return "the edition waits for a batch"
    if added := summary["added"]:
        return f"edition {summary['edition']} adds {added:,} problem{'s' * (added != 1)}"
    if summary["repositories_mined"]:
        return "nothing new, as no class of the repositories that moved became a problem"
    unread = " that could be read" if summary["refresh"]["failed"] else ""
    return f"nothing new, as no repository{unread} has moved"


def score_of(score: Row) -> str:
    if not (run := score.get("eval")):
        cause = score["failures"][0]["error"] if score.get("failures") else score.get("stopped")
        return f"not scored: {score['error'] or cause or 'its requests are in batch files'}"
    estimate = run["pass_at_k"]["class_success"]["1"]
    known = estimate["low"] is not None
    interval = " [{low:.1%}, {high:.1%}]".format_map(estimate) if known else ""
    over = f"{run['problems_scored']:,} of {run['problems']:,} problems"
    return f"pass@1 {estimate['value']:.1%}{interval} on {over}; run {run['run_id']}"
