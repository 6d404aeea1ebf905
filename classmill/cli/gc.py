"""`classmill gc`."""

from typing import Annotated

from typer import Option

from classmill.cli import options, output
from classmill.core.settings import load_settings


def gc(
    dry_run: Annotated[bool, Option("--dry-run", help="Only count what would go.")] = False,
    store: options.StoreOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Delete files that the store no longer needs, and that no query or build is using."""
    from classmill.store.garbage import collect_garbage
    from classmill.store.store import Store

    collected = collect_garbage(Store.open(load_settings(store=store)), dry_run)
    if as_json:
        output.print_json({**collected._asdict(), "dry_run": dry_run})
        return
    files = output.count_of(collected.deleted_files, "file")
    verb = "Would delete" if dry_run else "Deleted"
    output.say(f"{verb} {files} ({output.size_text(collected.deleted_bytes)}).")
    if collected.files_in_use:
        user = "a build is running" if collected.build_is_running else "a query is open"
        kept = output.count_of(collected.files_in_use, "file")
        output.say(f"Kept {kept} because {user}. Run gc again when it has ended.")
