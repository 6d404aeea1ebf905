"""`classmill discover`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from classmill.cli import flags, options, output
from classmill.core.errors import UsageError
from classmill.discovery.domains import DOMAINS

_After = Annotated[str | None, Option(metavar="DATE", help="On or after this UTC date.")]
_Before = Annotated[str | None, Option(metavar="DATE", help="Before this UTC date.")]
_AS_SET = "Default: the setting of this name."
_Settings = Annotated[
    flags.StoreSettings,
    flags.flag("min_releases", int, "N", _AS_SET),
    flags.flag("min_contributors", int, "N", _AS_SET),
    flags.flag("min_pull_requests", int, "N", _AS_SET),
    flags.flag("min_issues", int, "N", _AS_SET),
    flags.flag("min_comment_ratio", float, "RATIO", f"{_AS_SET} build measures it."),
]


def discover(
    settings: _Settings,
    created_after: _After = None,
    created_before: _Before = None,
    pushed_after: _After = None,
    pushed_before: _Before = None,
    min_stars: Annotated[int, Option(min=0, metavar="N", help="Fewest stars.")] = 10,
    max_stars: Annotated[int | None, Option(min=0, metavar="N", help="Most stars.")] = None,
    topics: Annotated[
        list[str] | None,
        Option("--topic", metavar="NAME", help="Repeat it to take any of several."),
    ] = None,
    domains: Annotated[
        list[str] | None,
        Option("--domain", metavar="NAME", help=f"all, or any of {', '.join(DOMAINS)}."),
    ] = None,
    limit: Annotated[
        int | None, Option(min=1, metavar="N", help="Stop at this many kept, in each domain.")
    ] = None,
    out: Annotated[Path, Option(metavar="FILE", help="The CSV list to write.")] = Path(
        "repositories.csv"
    ),
    as_json: options.JsonOption = False,
) -> None:
    """Search GitHub for engineered Python projects, and write a list for `build`."""
    from classmill.cli.progress import status_line
    from classmill.discovery.client import require_token
    from classmill.discovery.finder import Finder, rejected_path
    from classmill.discovery.search import make_search
    from classmill.flows.jobs import run_job
    from classmill.store.store import Store

    search = make_search(
        settings,
        created=(created_after, created_before),
        pushed=(pushed_after, pushed_before),
        stars=(min_stars, max_stars),
        topics=topics,
        domains=domains,
        limit=limit,
    )
    if (out.exists() and not out.is_file()) or not os.access(out.parent, os.W_OK):
        raise UsageError(f"--out: cannot write a file at {out}. Name one in a folder that exists.")
    require_token(settings)
    with status_line("Searching GitHub") as tell:
        finder = Finder(search, Store.open(settings, create=True), settings, out, tell)
        summary = run_job("discover", finder)
    for gap in summary["incomplete_queries"]:
        output.note(f"Incomplete: {gap['query']}: {gap['error']}")
    if as_json:
        output.print_json({"list": str(out), "rejected_list": str(rejected_path(out)), **summary})
    else:
        output.print_rows(
            ("Kept", f"{summary['kept']:,}, in {out}"),
            ("Rejected", f"{summary['rejected']:,}, in {rejected_path(out)}"),
            ("Reasons", output.listed(summary["reasons"])),
        )
        if summary["kept"]:
            output.say(f"\nTry: {output.command_line('build', '--list', str(out))}")
    if not summary["complete"]:
        raise Exit(output.EXIT_INCOMPLETE)
