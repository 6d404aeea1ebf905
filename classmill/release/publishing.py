"""Publish a release to the Hugging Face Hub."""

from pathlib import Path

# First, as it turns the client's telemetry off.
from classmill.sources.hub import DATASET, FAULTS, hub_errors

# isort: split
from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, get_token
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError, HFValidationError
from huggingface_hub.utils import validate_repo_id  # type: ignore[attr-defined]

from classmill.core.errors import ClassmillError, UsageError
from classmill.store.releases import MANIFEST_NAME, Release, key_of, stored_files
from classmill.store.store import Store


class Publication:
    def __init__(self, store: Store, release: Release, repository: str) -> None:
        try:
            validate_repo_id(repository)
            if "/" not in repository:
                raise HFValidationError
        except HFValidationError:
            raise UsageError(f"{repository!r} is not a Hub repository. Write owner/name.") from None
        if release["metrics_source"] != "classmill":
            raise UsageError(
                f"{release['name']} is an import. It was not screened, so it cannot be published."
            )
        self.repository, self.tag = repository, release["name"]
        self._api = HfApi()
        self._manifest = store.backend.read(key_of(self.tag)) or b""
        paths = store.backend.local_paths(stored_files(release))  # which also verifies them
        self._files = {f["path"]: path for f, path in zip(release["files"], paths, strict=True)}
        self.sizes = {f["path"]: f["size"] for f in release["files"]}
        self.sizes[MANIFEST_NAME] = len(self._manifest)

    def publish(self, is_private: bool) -> tuple[str, bool]:
        """The tagged commit, and whether it was there already."""
        if get_token() is None:
            raise UsageError("Publishing needs a Hub token that may write. Set HF_TOKEN.")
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

    def _holds_release(self, revision: str) -> bool:
        """The manifest names every other file by checksum, and went in with them."""
        try:
            path = self._api.hf_hub_download(
                self.repository, MANIFEST_NAME, repo_type=DATASET, revision=revision
            )
        except EntryNotFoundError as error:
            if not isinstance(error, HfHubHTTPError):
                raise OSError("the Hub did not answer") from error
            return False
        return Path(path).read_bytes() == self._manifest

    def _tagged(self) -> str | None:
        tags = self._api.list_repo_refs(self.repository, repo_type=DATASET).tags
        if self.tag not in [tag.name for tag in tags]:
            return None
        commit = str(self._api.dataset_info(self.repository, revision=self.tag).sha)
        if not self._holds_release(commit):
            raise ClassmillError(
                f"{self.repository} has a tag {self.tag} already, on other data. A tag is never "
                "moved: publish to another repository, or cut the release under another name."
            )
        return commit

    def _landed(self) -> str | None:
        """A commit can time out and still land."""
        for commit in self._api.list_repo_commits(self.repository, repo_type=DATASET):
            if commit.title == self._title and self._holds_release(commit.commit_id):
                return commit.commit_id
        return None

    @property
    def _title(self) -> str:
        return f"Release {self.tag}"

    def _commit(self) -> str:
        head = self._api.dataset_info(self.repository)
        present = [file.rfilename for file in head.siblings or ()]
        stale = [p for p in present if p.startswith("data/") and p.endswith(".parquet")]
        operations: list[CommitOperationAdd | CommitOperationDelete] = [
            *(CommitOperationDelete(path) for path in stale if path not in self._files),
            *(CommitOperationAdd(path, local) for path, local in self._files.items()),
            CommitOperationAdd(MANIFEST_NAME, self._manifest),
        ]
        try:
            return self._api.create_commit(
                self.repository,
                operations,
                commit_message=self._title,
                repo_type=DATASET,
                parent_commit=head.sha,
            ).oid
        except FAULTS:
            if (landed := self._landed()) is None:
                raise
            return landed
