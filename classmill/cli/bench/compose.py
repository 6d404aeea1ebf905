"""`classmill bench compose`."""

from typing import Annotated

from typer import Option

from classmill.cli import flags, options, output
from classmill.cli.bench.summary import finish, print_funnel, proof_row


def compose(
    settings: Annotated[flags.ProvingSettings, flags.PYTHON, flags.CONCURRENCY],
    name: options.NameArgument,
    count: options.CountOption,
    model: Annotated[
        str | None, Option(metavar="MODEL", help="NAME, or NAME@URL. It has every role but judge.")
    ] = None,
    judges: Annotated[
        list[str] | None,
        Option("--judge", metavar="MODEL", help="Three times, or once for all three."),
    ] = None,
    test_model: Annotated[str | None, Option(metavar="MODEL", help="To write the tests.")] = None,
    solve_model: Annotated[str | None, Option(metavar="MODEL", help="To write solutions.")] = None,
    label_model: Annotated[
        str | None, Option(metavar="MODEL", help="To refine the domains. Default: none does.")
    ] = None,
    *,
    choosing: flags.Choosing,
    within: Annotated[
        float | None,
        Option(min=0, max=1, metavar="SHARE", help="Of pairs in one domain. Default: 67 in 300."),
    ] = None,
    most_pairs: Annotated[
        int | None,
        Option("--pairs", min=1, metavar="N", help="Take only the first pairs of the draw."),
    ] = None,
    repairs: Annotated[
        int, Option(min=0, max=10, metavar="N", help="Further tries at a reference that fails.")
    ] = 2,
    require_blind_solution: Annotated[
        bool, Option("--require-blind-solution", help="One written without the tests must pass.")
    ] = False,
    paper: Annotated[bool, Option("--paper", help="Apply only ClassEval-Pro's gates.")] = False,
    asking: flags.Asking,
    dry_run: options.DryRunOption = False,
    replace: options.ReplaceOption = False,
    as_json: options.JsonOption = False,
) -> None:
    """Have models fuse pairs of classes into new problems, and prove each."""
    from classmill.cli.progress import status_line
    from classmill.composing.job import Composition
    from classmill.composing.options import CompositionOptions, choose_roles
    from classmill.composing.sources import SourceClasses
    from classmill.flows.jobs import run_job
    from classmill.selection.pool import Choice
    from classmill.store.store import Store

    named = model, judges or [], test_model, solve_model, label_model
    asked = CompositionOptions(
        name=name,
        count=count,
        choice=Choice(**choosing),
        roles=None if dry_run else choose_roles(settings, *named),
        within=within,
        most_pairs=most_pairs,
        repairs=repairs,
        require_blind_solution=require_blind_solution,
        paper=paper,
        replace=replace,
        **asking,
    )
    with status_line(f"Composing {name}") as tell:
        if dry_run:
            summary = SourceClasses(Store.open(settings), settings, asked).dry_run()
        else:
            summary = run_job("compose", Composition(Store.open(settings), settings, asked, tell))
    rows = [("Domains", output.listed(summary["domains"]))]
    pairs = "{within:,} within a domain, {across:,} across two".format_map(summary)
    if not dry_run:
        rows += [("Pairs", f"{summary['pairs_tried']:,} tried; kept {pairs}"), proof_row(summary)]
        finish(summary, rows, as_json)
    elif as_json:
        output.print_json(summary)
    else:
        calls = "{calls:,} if every pair passes at once; at most {most_calls_per_pair} for a pair"
        output.print_rows(*rows, ("Pairs", pairs), ("Calls", calls.format_map(summary)))
        print_funnel(summary["funnel"])
