"""`release`, `diff` and `verify`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from classmill.cli import output
from classmill.cli.options import (
    AllowLicenseOption,
    ExcludeBenchmarkOption,
    JsonOption,
    OptOutOption,
    ReleaseArgument,
    StoreOption,
    WhereOption,
    WorkersOption,
    WrittenAfterOption,
)
from classmill.settings import load_settings

_SHOWN = 10


def release(
    name: Annotated[str, Argument(metavar="NAME", help="Such as v1.0. It can be used only once.")],
    where: WhereOption = None,
    written_after: WrittenAfterOption = None,
    allow_licenses: AllowLicenseOption = None,
    opt_out: OptOutOption = None,
    exclude_benchmarks: ExcludeBenchmarkOption = None,
    sample_size: Annotated[
        int, Option(min=0, metavar="N", help="Classes in the sample, a third from each tier.")
    ] = 300,
    seed: Annotated[int, Option(metavar="N", help="The sample's seed.")] = 0,
    allow_drift: Annotated[
        bool, Option("--allow-drift", help="Pass however far it is from the previous release.")
    ] = False,
    workers: WorkersOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Screen the store's classes, check them, and freeze them under a name."""
    from classmill.cli.progress import status_line
    from classmill.release.request import make_request
    from classmill.store.releases import require_free_name
    from classmill.store.store import Store

    settings = load_settings(store=store, workers=workers, opt_out=opt_out)
    request = make_request(
        name,
        settings,
        where=where,
        written_after=written_after,
        allow_licenses=allow_licenses or (),
        exclude_benchmarks=exclude_benchmarks or (),
        sample_size=sample_size,
        seed=seed,
        allow_drift=allow_drift,
    )
    require_free_name(Store.open(settings), name)
    with status_line(f"Cutting {name}") as tell:
        from classmill.flows import release as flow

        summary = flow.release(settings, request, tell)
    if unmatched := summary["unmatched_opt_outs"]:
        output.note(f"Opt-outs that match no stored repository: {output.some(unmatched)}")
    _note_failures(summary)
    if as_json:
        output.print_json(summary)
    else:
        _print_release(summary, store)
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


def _print_release(summary: dict[str, Any], store_flag: str | None) -> None:
    failed, checks = len(summary["failures"]), summary["checks"]
    repositories = output.count_of(summary["repositories"], "repository", "repositories")
    refused = [f"{count:,} {name}" for name, count in summary["refused_licenses"].items()]
    output.print_rows(
        [
            ("Release", summary["path"] or "none: the gate failed"),
            (
                "Gate",
                f"{failed} of {checks} checks failed" if failed else f"passed {checks} checks",
            ),
            ("Classes", f"{summary['classes']:,} of {summary['chosen']:,}, from {repositories}"),
            ("Dropped", output.listed(summary["dropped"]) or "none"),
            ("Licences refused", output.some(refused, 4)),
            ("Tiers", output.listed(summary["tiers"])),
            ("Splits", output.listed(summary["splits"])),
            ("Sample", f"{summary['sample']:,}"),
        ]
    )
    if summary["passed"]:
        query = "SELECT class_name, reason, matched_id, detail FROM dropped"
        words = "sql", query, "--release", summary["release"]
        output.say(f"\nTry: {output.command_line(store_flag, *words)}")


def diff(
    old: Annotated[str, Argument(metavar="A", help="The earlier release.")],
    new: Annotated[str, Argument(metavar="B", help="The later release.")],
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write each class that differs to a CSV file.")
    ] = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say which classes and repositories differ between two releases."""
    import polars as pl

    from classmill.release.comparing import CHANGES, compare
    from classmill.store.files import replacing
    from classmill.store.store import Store
    from classmill.textfiles import spreadsheet_text

    summary, rows = compare(Store.open(load_settings(store=store)), old, new)
    if out is not None:
        with replacing(out) as file:
            as_text = rows.select(pl.all().map_elements(spreadsheet_text, pl.String))
            file.write(as_text.write_csv().encode())
    if as_json:
        output.print_json(summary)
        return
    tiers = ", ".join(f"{tier} {a:,} to {b:,}" for tier, (a, b) in summary["tiers"].items())
    output.print_rows(
        [
            ("Classes", output.listed({name: summary[name] for name in (*CHANGES, "unchanged")})),
            ("Removed because", output.listed(summary["removed_because"])),
            ("Between splits", output.listed({"moved": summary["moved_between_splits"]})),
            ("Tiers", tiers),
            *((f"Repositories {c}", output.some(summary[f"repositories_{c}"])) for c in CHANGES),
        ]
    )
    for change in CHANGES:
        for row in rows.filter(change=change).head(_SHOWN).iter_rows(named=True):
            output.say(f"  {change:<8}{row['class_name']}  ({row['repository_name']})")
    if out is None and any(summary[change] > _SHOWN for change in CHANGES):
        output.say("For all of them, add --out FILE.")


def verify(name: ReleaseArgument, store: StoreOption = None, as_json: JsonOption = False) -> None:
    """Check every file of a release against its manifest."""
    from classmill.errors import DamagedFileError
    from classmill.store.releases import key_of, load_release, stored_files
    from classmill.store.store import Store

    opened = Store.open(load_settings(store=store))
    try:
        files = stored_files(load_release(opened, name))
        damaged = [file["key"] for file in opened.backend.damaged(files)]
    except DamagedFileError:
        files, damaged = [], [key_of(name)]
    for key in damaged:
        output.note(f"Missing or changed: {opened.location}/{key}. Restore it from a backup.")
    if as_json:
        found = {"release": name, "passed": not damaged, "files": len(files) + 1}
        output.print_json({**found, "damaged_files": damaged})
    elif not damaged:
        output.say(f"All {len(files) + 1} files of {name} are as they were released.")
    if damaged:
        raise Exit(output.EXIT_FAILED)
