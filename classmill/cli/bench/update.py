"""`classmill bench update`."""

from typing import Annotated, Any

from typer import Argument, Exit

from classmill.cli import flags, options, output
from classmill.cli.bench.summary import print_funnel, size_and_hash
from classmill.cli.scores import note_omissions
from classmill.cli.usage import exit_if_waiting, note_usage


def update(
    settings: Annotated[flags.UpdatingSettings, flags.DASK, flags.SANDBOXES],
    name: Annotated[str, Argument(metavar="NAME", help="One that was mined with --written-after.")],
    count: options.EditionCountOption = None,
    per_repository: options.EditionShareOption = None,
    allow_licenses: options.AllowLicenseOption = None,
    models: options.ModelsOption = None,
    cutoffs: options.CutoffsOption = None,
    *,
    asking: flags.Asking,
    as_json: options.JsonOption = False,
) -> None:
    """Refresh the corpus, add an edition of what is new, and score models on it."""
    from classmill.cli.progress import status_line
    from classmill.flows.jobs import run_job
    from classmill.flows.scoring import trial_runner
    from classmill.live.options import UpdateOptions
    from classmill.live.update import Update
    from classmill.store.store import Store

    asked = UpdateOptions(
        name=name,
        count=count,
        per_repository=per_repository,
        allow_licenses=allow_licenses or [],
        models=models or [],
        cutoffs=cutoffs or [],
        **asking,
    )
    runner = trial_runner(settings.dask, store := Store.open(settings), settings)
    with status_line(f"Updating {name}") as tell:
        summary = run_job("update", Update(store, settings, asked, runner, tell))
    _note_faults(summary)
    exit_if_waiting(summary, as_json)
    output.print_result(summary, as_json, _print_summary)
    if not summary["gate"]["passed"]:
        raise Exit(output.EXIT_FAILED)
    if not summary["complete"]:
        raise Exit(output.EXIT_INCOMPLETE)


def _note_faults(summary: dict[str, Any]) -> None:
    for failure in summary["refresh"]["failures"]:
        output.note(f"Failed: {failure['source']}: {failure['error']}")
    output.note_each(summary["warnings"])
    for failure in summary["gate"]["failures"]:
        ids = ", ".join(one["task_id"] for one in failure["examples"])
        output.note(f"Failed: {failure['check']}: {failure['found']}, such as {ids}")
    if 0 < summary["added"] < (summary["requested"] or 0):
        output.note("Made {added:,} of the {requested:,} problems asked for.".format_map(summary))
    for score in (one for one in summary["scores"] if not one["error"]):
        note_usage(score)
        if score["eval"]:
            note_omissions(score["eval"])
        if score["waiting"]:
            output.note(
                f"{score['model']} waits for {output.count_of(score['waiting'], 'request')}. Put "
                f"their results into {score['batch']['folder']}, and run the same command again."
            )


def _print_summary(summary: dict[str, Any]) -> None:
    from classmill.live.wording import outcome_of, score_of

    outcome, gate = outcome_of(summary), summary["gate"]
    size = size_and_hash(summary["problems"], summary["benchmark_hash"])
    editions = output.count_of(summary["editions"], "edition")
    is_checked = gate["checks"] and gate["passed"]
    output.print_rows(
        ("Update", outcome[0].upper() + outcome[1:]),
        ("Benchmark", f"{summary['benchmark']}: {size}, in {editions}"),
        ("Mined", output.some(summary["repositories_mined"])),
        ("Gate", f"passed all {gate['checks']} checks" if is_checked else ""),
        *(("Retired", "{task_id}, {reason}".format_map(one)) for one in summary["retired"]),
        *((one["model"], score_of(one)) for one in summary["scores"]),
    )
    if summary["funnel"]:
        print_funnel(summary["funnel"])
