"""Turn the facts about a repository's files into its rows."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from classmill.extract.classify import is_example, is_test_name, reason_by_path
from classmill.extract.hierarchy import Hierarchy
from classmill.extract.levels import ContextFinisher
from classmill.extract.licenses.folders import FolderLicenses
from classmill.extract.modules import ModuleIndex
from classmill.extract.records import FileFacts, MethodRow, SkippedFile
from classmill.extract.resolve import Found, Resolver


@dataclass(repr=False)
class RepositoryRows:
    classes: list[dict[str, Any]]
    methods: list[list[MethodRow]]  # one list for each class
    skipped: list[SkippedFile]
    files: int
    comment_ratio: float | None
    license: str | None


def measure(
    repository_name: str,
    results: Iterable[FileFacts | SkippedFile],
    licenses: FolderLicenses | None = None,
) -> RepositoryRows:
    licenses = licenses or FolderLicenses({})
    ordered = sorted(results, key=lambda result: result.path)
    files = [result for result in ordered if isinstance(result, FileFacts)]
    modules = ModuleIndex([result.path for result in ordered], repository_name)
    resolver = Resolver(files, modules)
    references: list[list[Found | None]] = []
    for file in files:
        found = [resolver.first(meanings, file) for meanings in file.references]
        references += [found] * len(file.classes)
    classes = [facts for file in files for facts in file.classes]
    hierarchy = Hierarchy(classes, references)

    rows: list[dict[str, Any]] = []
    code_lines = comment_lines = 0
    for file in files:
        file_reason = reason_by_path(file.path, file.is_generated)
        if file_reason is None:
            code_lines += file.code_lines
            comment_lines += file.comment_lines
        first, module = len(rows), modules.module_name(file.path)
        contexts = ContextFinisher(file, resolver)
        file_license = file.license.within(licenses.nearest(file.path))
        is_for_show = is_example(file.path)
        occurrences: Counter[str] = Counter()
        for number, facts in enumerate(file.classes, first):
            parent = {} if facts.parent is None else rows[first + facts.parent]
            ancestors = hierarchy.ancestors(number)
            reason = file_reason or parent.get("excluded_reason")
            if not reason and (
                is_test_name(facts.values["name"]) or hierarchy.is_test_case(ancestors)
            ):
                reason = "test"
            name = facts.qualified_name
            occurrences[name] += 1
            rows.append(
                {
                    "class_id": class_id(repository_name, file.path, name, occurrences[name]),
                    "parent_class_id": parent.get("class_id"),
                    "file_path": file.path,
                    "class_name": f"{module}.{name}",
                    "excluded_reason": reason,
                    "license": file_license,
                    "is_example": is_for_show,
                    **facts.values,
                    **hierarchy.metrics(number, ancestors),
                    **contexts.finish(facts.context),
                }
            )
    return RepositoryRows(
        classes=rows,
        methods=[facts.methods for facts in classes],
        skipped=[result for result in ordered if isinstance(result, SkippedFile)],
        files=len(files),
        comment_ratio=round(comment_lines / code_lines, 4) if code_lines > 0 else None,
        license=licenses.nearest(""),
    )


def class_id(repository_name: str, path: str, qualified_name: str, occurrence: int) -> str:
    # GitHub ignores letter case, so `owner/name` gives one id however it was typed.
    is_github = repository_name.count("/") == 1 and not {".", ":"} & set(
        repository_name.partition("/")[0]
    )
    repository = repository_name.lower() if is_github else repository_name
    key = "\0".join([repository, path, qualified_name, str(occurrence)])
    return hashlib.blake2b(key.encode(), digest_size=12).hexdigest()
