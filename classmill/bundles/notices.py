"""The licence texts that must travel with each problem's code."""

import json
import posixpath
import re
import stat
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

from classmill.core.cancellation import Cancellation
from classmill.core.errors import SourceError
from classmill.core.settings import Settings
from classmill.environments.records import load_tree
from classmill.extract.licenses.folders import files_to_read, may_state_license
from classmill.extract.licenses.metadata import METADATA_NAMES
from classmill.problems.problem import Problem, Provenance
from classmill.sources.origins import open_as_stored
from classmill.store.journal import digest
from classmill.store.manifest import repository_row
from classmill.store.store import Store

_NOTICE = re.compile(r"(?i)(?:notice|authors)(?:\.(?:txt|md|rst))?")


def folder_of(source: Provenance) -> str:
    """A bundle's folder for the source's texts. No two share one, however alike their names."""
    own = digest([source.repository_name, source.revision])[:8]
    return f"licenses/{_plain(str(source.repository_name))}-{own}"


def _plain(text: str) -> str:
    return re.sub(r"[^\w.+-]+|^\.", "-", text, flags=re.A)[-100:].replace("..", "-").lstrip(".")


def keep_texts(store: Store, files: Mapping[str, bytes]) -> None:
    """Stores texts, given by their paths in a bundle, so that they outlast their source."""
    by_folder: dict[str, dict[str, str]] = defaultdict(dict)
    for path, data in files.items():
        by_folder[posixpath.dirname(path)][path] = data.decode("latin-1")
    for folder, texts in by_folder.items():
        store.backend.write(f"{folder}.json", json.dumps(texts).encode())


def license_texts(
    store: Store, settings: Settings, problems: Iterable[Problem], tell: Callable[[str], None]
) -> tuple[dict[str, bytes], list[str]]:
    """The texts by their paths in a bundle, and a warning for each source that has none."""
    files, warnings, seen = dict[str, bytes](), [], set()
    for problem in problems:
        for source in problem.sources:
            if not source.repository_name or (folder := folder_of(source)) in seen:
                continue
            seen.add(folder)
            tell(f"reading the licence of {source.repository_name}")
            try:
                files |= _texts_of(store, settings, problem, source)
            except SourceError as error:
                name = source.repository_name
                warnings.append(f"The bundle has no licence text of {name}: {error}")
    return files, warnings


def _texts_of(
    store: Store, settings: Settings, problem: Problem, source: Provenance
) -> dict[str, bytes]:
    folder = folder_of(source)
    if kept := store.backend.read(f"{folder}.json"):
        return {path: text.encode("latin-1") for path, text in json.loads(kept).items()}
    tree: Mapping[str, bytes]
    if environment_id := problem.home.environment_id:
        tree = load_tree(store, environment_id)
    else:
        tree = _fetched(store, settings, source)
    paths = [path for path in tree if _is_notice(path)]
    # Where there is no such file, the metadata is all that states the licence.
    paths = paths or files_to_read(tree, [source.file_path or ""])
    if not paths:
        raise SourceError("it has no licence file.")
    files = {f"{folder}/{_plain(path)}": tree[path] for path in paths}
    keep_texts(store, files)
    return files


def _is_notice(path: str) -> bool:
    name = posixpath.basename(path)
    return bool(_NOTICE.fullmatch(name)) or (may_state_license(path) and name not in METADATA_NAMES)


def _fetched(store: Store, settings: Settings, source: Provenance) -> dict[str, bytes]:
    """The licence files from the source itself, as a standalone problem has no stored tree."""
    stored = store.manifest()["repositories"].values()
    if not (found := next((one for one in stored if one["name"] == source.repository_name), None)):
        raise SourceError("it is not in the store.")
    repository = repository_row(found) | {"revision": source.revision}
    with open_as_stored(repository, settings, Cancellation()) as origin:
        files = (one for one in origin.files(origin.head()) if stat.S_ISREG(one.mode))
        return {f.path: f.data for f in files if may_state_license(f.path) or _is_notice(f.path)}
