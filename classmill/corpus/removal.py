"""Take repositories out of a store."""

from classmill.core.settings import Settings
from classmill.corpus.plan import find_stored
from classmill.corpus.summary import contents
from classmill.store.leases import Lease
from classmill.store.manifest import Manifest
from classmill.store.packing import compact
from classmill.store.store import Store


def remove_repositories(
    store: Store, sources: list[str], settings: Settings
) -> tuple[list[str], int]:
    """Remove all of them, or none if one is unknown. Gives their names and number of classes."""
    stored = store.manifest()
    keys = {find_stored(stored, source, settings) for source in sources}
    removed = [stored["repositories"][key] for key in sorted(keys)]

    def forget(manifest: Manifest) -> None:
        for key in keys:
            manifest["repositories"].pop(key, None)
        names = {one["name"] for one in removed}
        manifest["surveys"] = {
            k: v for k, v in manifest.get("surveys", {}).items() if k not in names
        }
        # A scheduled search would otherwise bring them straight back.
        if found := set(filter(None, [one["metadata"].get("github_id") for one in removed])):
            found.update(manifest.get("removed_github_ids", ()))
            manifest["removed_github_ids"] = sorted(found)

    with Lease(store, None):
        store.commit(forget)
        compact(store)
    return [repository["name"] for repository in removed], contents(removed)["all_classes"]
