"""`classmill verify`."""

from typer import Exit

from classmill.cli import flags, options, output

_OLD_LICENSES = (
    "Its licences were read by rules that missed some notices, so it may hold code that cannot be "
    "shared. Run `classmill refresh`, cut a new release, and `classmill diff` the two."
)


def verify(
    store: flags.OpenedStore,
    name: options.ReleaseArgument,
    as_json: options.JsonOption = False,
) -> None:
    """Check every file of a release against its manifest."""
    from classmill.core.errors import DamagedFileError
    from classmill.store.releases import key_of, load_release, stored_files

    warnings = []
    try:
        files = stored_files(release := load_release(store, name))
        if release["metrics_source"] == "classmill" and release["versions"]["extractor"] == "1":
            warnings = [_OLD_LICENSES]
        damaged = [file["key"] for file in store.backend.damaged(files)]
    except DamagedFileError:
        files, damaged = [], [key_of(name)]
    for key in damaged:
        output.note(f"Missing or changed: {store.location}/{key}. Restore it from a backup.")
    output.note_each(warnings)
    if as_json:
        found = {"release": name, "passed": not damaged, "files": len(files) + 1}
        output.print_json({**found, "damaged_files": damaged, "warnings": warnings})
    elif not damaged:
        output.say(f"All {len(files) + 1} files of {name} are as they were released.")
    if damaged:
        raise Exit(output.EXIT_FAILED)
