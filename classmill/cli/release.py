"""`classmill release`."""

from typing import Annotated, Any

from typer import Argument, Exit, Option

from classmill.cli import flags, options, output


def release(
    settings: Annotated[flags.StoreSettings, flags.OPT_OUT, flags.PARSERS],
    name: Annotated[str, Argument(metavar="NAME", help="Such as v1.0. It can be used only once.")],
    where: options.WhereOption = None,
    written_after: options.WrittenAfterOption = None,
    include_edited: options.IncludeEditedOption = False,
    allow_licenses: options.AllowLicenseOption = None,
    exclude_benchmarks: options.ExcludeBenchmarkOption = None,
    sample_size: Annotated[
        int, Option(min=0, metavar="N", help="Classes in the sample, a third from each tier.")
    ] = 300,
    include_empty: options.IncludeEmptyOption = False,
    seed: Annotated[int, Option(metavar="N", help="The sample's seed.")] = 0,
    allow_drift: Annotated[
        bool, Option("--allow-drift", help="Pass however far it is from the previous release.")
    ] = False,
    as_json: options.JsonOption = False,
) -> None:
    """Screen the store's classes, check them, and freeze them under a name."""
    from classmill.cli.progress import status_line
    from classmill.release.options import ReleaseOptions
    from classmill.store.releases import require_free_name
    from classmill.store.store import Store

    asked = ReleaseOptions(
        name,
        settings,
        where=where,
        written_after=written_after,
        include_edited=include_edited,
        allow_licenses=allow_licenses or (),
        exclude_benchmarks=exclude_benchmarks or (),
        sample_size=sample_size,
        include_empty=include_empty,
        seed=seed,
        allow_drift=allow_drift,
    )
    require_free_name(Store.open(settings), name)
    with status_line(f"Cutting {name}") as tell:
        from classmill.flows import release as flow

        summary = flow.release(settings, asked, tell)
    if unmatched := summary["unmatched_opt_outs"]:
        output.note(f"Opt-outs that match no stored repository: {output.some(unmatched)}")
    output.note_each(summary["warnings"])
    _note_failures(summary)
    output.print_result(summary, as_json, _print_release)
    if not summary["passed"]:
        raise Exit(output.EXIT_FAILED)


def _note_failures(summary: dict[str, Any]) -> None:
    for failure in summary["failures"]:
        output.note(f"Failed: {failure['table']}: {failure['check']}: {failure['found']}")
        for example in failure["examples"]:
            output.note("    " + ", ".join(f"{name}={value}" for name, value in example.items()))
    if any(failure["kind"] == "drift" for failure in summary["failures"]):
        output.note("If the change from the previous release is intended, add --allow-drift.")
    if summary["refused_licenses"] and not summary["classes"]:
        output.note("To take a licence that you may share, add --allow-license ID.")


def _print_release(summary: dict[str, Any]) -> None:
    failed, checks = len(summary["failures"]), summary["checks"]
    repositories = output.count_of(summary["repositories"], "repository", "repositories")
    gate = f"{failed} of {checks} checks failed" if failed else f"passed {checks} checks"
    refused = [f"{count:,} {name}" for name, count in summary["refused_licenses"].items()]
    output.print_rows(
        ("Release", summary["path"] or "none: the gate failed"),
        ("Gate", gate),
        ("Classes", f"{summary['classes']:,} of {summary['chosen']:,}, from {repositories}"),
        ("Dropped", output.listed(summary["dropped"]) or "none"),
        ("Licences refused", output.some(refused, 4)),
        ("Tiers", output.listed(summary["tiers"])),
        ("Splits", output.listed(summary["splits"])),
        ("Sample", f"{summary['sample']:,}"),
    )
    if summary["passed"]:
        query = "SELECT class_name, reason, matched_id, detail FROM dropped"
        words = "sql", query, "--release", summary["release"]
        output.say(f"\nTry: {output.command_line(*words)}")
