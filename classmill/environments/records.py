"""What a store keeps of each attempt to make a repository's tests run."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from classmill.core.errors import SetupError
from classmill.environments.declarations import Declarations
from classmill.sources.trees import ProjectTree
from classmill.store.benchmark_schema import ENVIRONMENTS
from classmill.store.frames import read_table
from classmill.store.journal import digest
from classmill.store.manifest import Manifest
from classmill.store.results import Row, frame_of_rows, put_result, remove_results
from classmill.store.store import Store

_TREE, _BLUEPRINT = "tree.zip", "blueprint.json"


@dataclass(frozen=True)
class Blueprint:
    """With the tree, all that it takes to make a project's environment again."""

    tree: str  # its checksum
    root: str  # the project's folder in it, with its slash
    python: str  # such as 3.12
    date: str | None  # of the tools that build it
    lock: list[str]
    built: list[str] = field(default_factory=list)  # the folders that are installed
    linked: list[str] = field(default_factory=list)  # those that are only put on the path
    lock_file: str | None = None  # the project's own, whose hashes hold
    tests: list[str] = field(default_factory=list)  # the only ones to run, if any is named
    variables: dict[str, str] = field(default_factory=dict)

    @property
    def identity(self) -> dict[str, Any]:
        """What it does not use is left out, so a field can be added without changing any id."""
        used = ("tree", "root", "python", "date", "lock")
        return {name: value for name, value in vars(self).items() if value or name in used}

    @property
    def environment_id(self) -> str:
        return digest(self)

    @property
    def place(self) -> str:
        """Where a sandbox has the tree, at installation and ever after."""
        return f"/tmp/project-{self.tree[:8]}"

    def folders(self, tree: Mapping[str, bytes]) -> tuple[list[str], list[str]]:
        """Those to install, and those to put on the path."""
        if self.built or self.linked:
            return self.built, self.linked
        return (
            ([self.root], []) if Declarations(tree, self.root).is_installable else ([], [self.root])
        )

    def to_bytes(self) -> bytes:
        return json.dumps(self.identity).encode()


def save_environment(store: Store, row: Row, kept: tuple[Blueprint, ProjectTree] | None) -> None:
    files = {}
    if kept is not None:
        files = {_BLUEPRINT: kept[0].to_bytes(), _TREE: kept[1].packed}
    frames = {"environments": frame_of_rows("environments", [row])}
    # A later attempt takes the place of one that failed.
    failed = digest([row["repository_name"], row["revision"], *filter(None, [row.get("folder")])])
    put_result(store, "environments", row["environment_id"] or failed, row["status"], frames, files)
    if row["environment_id"]:
        remove_results(store, "environments", [failed])


def _stored(store: Store, environment_id: str, name: str) -> bytes:
    with suppress(KeyError):
        return store.get(store.manifest()["environments"][environment_id]["files"][name])
    raise SetupError(f"{store.location} no longer has the project's tree. Mine it again.")


def load_blueprint(store: Store, environment_id: str) -> Blueprint:
    return Blueprint(**json.loads(_stored(store, environment_id, _BLUEPRINT)))


def environment_row(store: Store, environment_id: str) -> Row:
    table = read_table(_stored(store, environment_id, "environments"), ENVIRONMENTS)
    return table.row(0, named=True)


def load_tree(store: Store, environment_id: str) -> ProjectTree:
    return ProjectTree(_stored(store, environment_id, _TREE))


def has_tree(store: Store, environment_id: str) -> bool:
    found = store.manifest().get("environments", {}).get(environment_id)
    files = found["files"] if found else {}
    return _TREE in files and not store.backend.damaged(list(files.values()))


def drop_trees(store: Store, needed: set[str]) -> None:
    """Takes the other environments' trees out of the manifest. Their rows stay."""

    def drop(manifest: Manifest) -> None:
        for name, one in manifest.get("environments", {}).items():
            if name not in needed and _TREE in one["files"]:
                files = {"environments": one["files"]["environments"]}
                manifest["environments"] = manifest["environments"] | {name: one | {"files": files}}

    store.commit(drop)
