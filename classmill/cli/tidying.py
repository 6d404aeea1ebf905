"""`remove` and `gc`."""

from typing import Annotated

from typer import Argument, Option

from classmill.cli import output
from classmill.cli.options import JsonOption, StoreOption
from classmill.settings import load_settings


def remove(
    sources: Annotated[
        list[str], Argument(metavar="SOURCE...", help="A repository_name, or the source as built.")
    ],
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Take repositories out of the store. `gc` then deletes their files."""
    from classmill.corpus.removal import remove_repositories
    from classmill.store.store import Store

    settings = load_settings(store=store)
    names, classes = remove_repositories(Store.open(settings), sources, settings)
    if as_json:
        output.print_json({"removed": names, "classes_removed": classes})
    else:
        output.say(f"Removed {', '.join(names)}: {output.count_of(classes, 'class', 'classes')}.")
        output.say(f"To free the space: {output.command_line(store, 'gc')}")


def gc(
    dry_run: Annotated[bool, Option("--dry-run", help="Only count what would go.")] = False,
    store: StoreOption = None,
    as_json: JsonOption = False,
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
