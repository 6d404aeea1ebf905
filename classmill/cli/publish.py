"""`classmill publish`."""

from typing import Annotated

from typer import Argument, Option

from classmill.cli import flags, options, output


def publish(
    store: flags.OpenedStore,
    name: options.ReleaseArgument,
    repository: Annotated[str, Argument(metavar="HUB_REPO", help="owner/name of a dataset.")],
    private: Annotated[bool, Option("--private", help="Create it as a private dataset.")] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Verify and list the files, and send nothing.")
    ] = False,
    as_json: options.JsonOption = False,
) -> None:
    """Upload a release to the Hugging Face Hub, in one commit tagged with its name."""
    from classmill.release.publishing import Publication
    from classmill.store.releases import load_release

    publication = Publication(store, load_release(store, name), repository)
    commit, was_there = (None, False) if dry_run else publication.publish(private)
    if as_json:
        outcome = {"dry_run": dry_run, "commit": commit, "already_published": was_there}
        output.print_json(
            {"release": name, "repository": repository, **outcome, "files": publication.sizes}
        )
    elif dry_run:
        output.say(f"Would commit these to {repository}, and tag the commit {name}:")
        output.print_rows(*((f"  {p}", output.size_text(n)) for p, n in publication.sizes.items()))
    else:
        verb = "was already" if was_there else "is now"
        output.say(f"{name} {verb} published: {repository}, tag {name}, commit {commit}.")
