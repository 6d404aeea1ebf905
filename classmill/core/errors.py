"""Errors that a user can act on. Anything else that escapes is a bug and keeps its traceback."""


class ClassmillError(Exception):
    """A failure whose message names the thing, the cause and the next step."""


class UsageError(ClassmillError):
    """An argument or a setting is wrong. Nothing was done."""


class StoreError(ClassmillError):
    """The store cannot be read or written."""


class DamagedFileError(StoreError):
    """A file that the manifest names is missing or has changed."""


class SetupError(ClassmillError):
    """A sandbox or an environment does not work. That is never an answer's failure."""


class SourceError(ClassmillError):
    """One source cannot be fetched. Trying again at once would not help."""


class TransientSourceError(SourceError):
    """One source cannot be fetched just now."""


class UnreadableFileError(ClassmillError):
    """A Python file that cannot be extracted, with the reason that `skipped_files` records."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail

    def __str__(self) -> str:
        return f"{self.reason}: {self.detail}"
