"""`classmill gc`."""

from typing import Annotated

from typer import Option

from classmill.cli import flags, options, output
from classmill.store.store import Store


def gc(
    settings: flags.StoreSettings,
    dry_run: Annotated[bool, Option("--dry-run", help="Only count what would go.")] = False,
    as_json: options.JsonOption = False,
) -> None:
    """Delete files that the store no longer needs, and that no query or build is using."""
    from classmill.environments.cache import free_environments
    from classmill.store.garbage import collect_garbage

    store = Store.open(settings)
    freed = free_environments(store, settings, dry_run)
    collected = collect_garbage(store, dry_run)
    if as_json:
        output.print_json({**collected._asdict(), **freed._asdict(), "dry_run": dry_run})
        return
    files = output.count_of(collected.deleted_files, "file")
    verb = "Would delete" if dry_run else "Deleted"
    output.say(f"{verb} {files} ({output.size_text(collected.deleted_bytes)}).")
    if freed.cache_bytes:
        unused = output.count_of(freed.environments_freed, "unused environment")
        output.say(f"{verb} {unused} and the downloads ({output.size_text(freed.cache_bytes)}).")
    if collected.files_in_use:
        user = "a build is running" if collected.build_is_running else "a query is open"
        kept = output.count_of(collected.files_in_use, "file")
        output.say(f"Kept {kept} because {user}. Run gc again when it has ended.")
