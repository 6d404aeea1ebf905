"""`classmill publish`."""

from typing import TYPE_CHECKING, Any

from classmill.cli import flags, options, output

if TYPE_CHECKING:
    from classmill.release.publishing import Contents


def publish(
    store: flags.OpenedStore,
    name: options.ReleaseArgument,
    repository: options.HubArgument,
    private: options.PrivateOption = False,
    dry_run: options.UnsentOption = False,
    as_json: options.JsonOption = False,
) -> None:
    """Upload a release to the Hugging Face Hub, in one commit tagged with its name."""
    from classmill.release.publishing import check_repository, contents_of
    from classmill.store.releases import load_release

    release = load_release(store, name)
    check_repository(repository)
    upload(
        name, {"release": name}, repository, contents_of(store, release), private, dry_run, as_json
    )


def upload(
    name: str,
    about: dict[str, Any],
    repository: str,
    contents: "Contents",
    private: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    from classmill.release.publishing import Publication

    publication, tag = Publication(repository, contents), contents.tag
    commit, was_there = (None, False) if dry_run else publication.publish(private)
    if as_json:
        outcome = {"dry_run": dry_run, "commit": commit, "already_published": was_there}
        output.print_json(
            {**about, "repository": repository, **outcome, "files": publication.sizes}
        )
    elif dry_run:
        output.say(f"Would commit these to {repository}, and tag the commit {tag}:")
        output.print_rows(*((f"  {p}", output.size_text(n)) for p, n in publication.sizes.items()))
    else:
        verb = "was already" if was_there else "is now"
        output.say(f"{name} {verb} published: {repository}, tag {tag}, commit {commit}.")
