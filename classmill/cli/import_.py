"""`classmill import`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from classmill.cli import flags, options, output


class Corpus(StrEnum):
    OPENCLASSGEN = "openclassgen"


def import_(
    settings: flags.StoreSettings,
    corpus: Annotated[Corpus, Argument(metavar="openclassgen", help="The corpus to load.")],
    files: Annotated[
        list[Path] | None,
        Argument(metavar="[FILE]...", help="Parquet, CSV or JSON. Default: download it."),
    ] = None,
    name: Annotated[str | None, Option(help="The release's name. Default: openclassgen.")] = None,
    list_out: Annotated[
        Path | None,
        Option(metavar="FILE", help="Its repositories, for build. Default: NAME-repositories.txt."),
    ] = None,
    as_json: options.JsonOption = False,
) -> None:
    """Load OpenClassGen's published corpus as a release, to query and compare with."""
    from classmill.cli.progress import status_line
    from classmill.release.importing import download_openclassgen, import_openclassgen
    from classmill.store.files import replacing
    from classmill.store.releases import location_of, require_free_name
    from classmill.store.store import Store

    name = name or corpus.value
    store = Store.open(settings, create=True)
    require_free_name(store, name)
    list_out = list_out or Path(f"{name}-repositories.txt")
    with status_line("Importing") as tell, replacing(list_out) as listing:
        if files:
            paths, origin = files, {"files": [path.name for path in files]}
        else:
            paths, origin = download_openclassgen(tell)
        release = import_openclassgen(store, settings, name, paths, origin, tell)
        names = (" ".join(source["repository_name"].split()) for source in release["sources"])
        listing.write("".join(f"{one}\n" for one in names).encode())
    counts, path = release["counts"], location_of(store, name)
    if as_json:
        output.print_json({"release": name, "path": path, "list": str(list_out), **counts})
        return
    output.print_rows(
        ("Release", path),
        ("Classes", f"{counts['classes']:,}, with their metrics as published"),
        ("Tiers", output.listed(counts["tiers"])),
        ("Skeletons", f"{counts['unparsed_skeletons']:,} do not parse (see skeleton_parses)"),
        ("Repositories", f"{len(release['sources']):,}, in {list_out}"),
    )
    output.say(f"\nTry: {output.command_line('build', '--list', str(list_out))}")
