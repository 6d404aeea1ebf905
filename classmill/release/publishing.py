"""Publish a release or a bundle to the Hugging Face Hub."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

# First, as it turns the client's telemetry off.
from classmill.sources.hub import DATASET, FAULTS, hub_errors

# isort: split
from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, get_token
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError, HFValidationError
from huggingface_hub.utils import validate_repo_id  # type: ignore[attr-defined]

from classmill.core.errors import ClassmillError, UsageError
from classmill.store.releases import MANIFEST_NAME, Release, key_of, stored_files
from classmill.store.store import Store


class Contents(NamedTuple):
    tag: str
    title: str  # of its commit
    index_name: str
    index_data: bytes  # the file that names every other by its checksum
    files: dict[str, Path]
    is_ours: Callable[[str], bool]  # of a path in the repository: it goes unless it is among them


def check_repository(repository: str) -> None:
    try:
        validate_repo_id(repository)
        if "/" not in repository:
            raise HFValidationError
    except HFValidationError:
        raise UsageError(f"{repository!r} is not a Hub repository. Write owner/name.") from None


def require_token() -> None:
    if get_token() is None:
        raise UsageError("Publishing needs a Hub token that may write. Set HF_TOKEN.")


def contents_of(store: Store, release: Release) -> Contents:
    if release["metrics_source"] != "classmill":
        raise UsageError(
            f"{release['name']} is an import. It was not screened, so it cannot be published."
        )
    name, manifest = release["name"], store.backend.read(key_of(release["name"])) or b""
    paths = store.backend.local_paths(stored_files(release))  # which also verifies them
    files = {f["path"]: Path(path) for f, path in zip(release["files"], paths, strict=True)}
    return Contents(name, f"Release {name}", MANIFEST_NAME, manifest, files, _is_data)


def _is_data(path: str) -> bool:
    return path.startswith("data/") and path.endswith(".parquet")


class Publication:
    def __init__(self, repository: str, contents: Contents) -> None:
        self.repository, self.tag, self._contents = repository, contents.tag, contents
        self._api = HfApi()
        self.sizes = {name: path.stat().st_size for name, path in contents.files.items()}
        self.sizes[contents.index_name] = len(contents.index_data)

    def publish(self, is_private: bool) -> tuple[str, bool]:
        """The tagged commit, and whether it was there already."""
        require_token()
        with hub_errors(f"publish to {self.repository}", "It is safe to run this again."):
            self._api.create_repo(
                self.repository, repo_type=DATASET, private=is_private, exist_ok=True
            )
            if is_private and not self._api.dataset_info(self.repository).private:
                raise ClassmillError(f"--private: {self.repository} exists already, and is public.")
            if tagged := self._tagged():
                return tagged, True
            commit = self._landed() or self._commit()
            try:
                self._api.create_tag(
                    self.repository, tag=self.tag, revision=commit, repo_type=DATASET
                )
            except FAULTS:
                if not self._tagged():
                    raise
            return commit, False

    def _holds_contents(self, revision: str) -> bool:
        """The index went in with the files that it names."""
        try:
            path = self._api.hf_hub_download(
                self.repository, self._contents.index_name, repo_type=DATASET, revision=revision
            )
        except EntryNotFoundError as error:
            if not isinstance(error, HfHubHTTPError):
                raise OSError("the Hub did not answer") from error
            return False
        return Path(path).read_bytes() == self._contents.index_data

    def _tagged(self) -> str | None:
        tags = self._api.list_repo_refs(self.repository, repo_type=DATASET).tags
        if self.tag not in [tag.name for tag in tags]:
            return None
        commit = str(self._api.dataset_info(self.repository, revision=self.tag).sha)
        if not self._holds_contents(commit):
            raise ClassmillError(
                f"{self.repository} has a tag {self.tag} already, on other data. A tag is never "
                "moved: publish to another repository, or cut the release under another name."
            )
        return commit

    def _landed(self) -> str | None:
        """A commit can time out and still land."""
        for commit in self._api.list_repo_commits(self.repository, repo_type=DATASET):
            if commit.title == self._contents.title and self._holds_contents(commit.commit_id):
                return commit.commit_id
        return None

    def _commit(self) -> str:
        head = self._api.dataset_info(self.repository)
        present, own = [file.rfilename for file in head.siblings or ()], self._contents
        operations: list[CommitOperationAdd | CommitOperationDelete] = [
            *(CommitOperationDelete(p) for p in present if own.is_ours(p) and p not in own.files),
            *(CommitOperationAdd(path, local) for path, local in own.files.items()),
            CommitOperationAdd(own.index_name, own.index_data),
        ]
        try:
            return self._api.create_commit(
                self.repository,
                operations,
                commit_message=self._contents.title,
                repo_type=DATASET,
                parent_commit=head.sha,
            ).oid
        except FAULTS:
            if (landed := self._landed()) is None:
                raise
            return landed
