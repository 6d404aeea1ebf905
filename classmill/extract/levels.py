"""Finish a context with what only the repository knows, and grade what it depends on."""

import re

from classmill.extract import stdlib
from classmill.extract.context_text import STAR_MARK, from_import
from classmill.extract.records import ContextDraft, FileFacts
from classmill.extract.resolve import Resolver
from classmill.extract.scopes import Requirement

LEVELS = ("builtins", "stdlib", "third_party", "project", "unresolved")
_BUILTINS, _STDLIB, _THIRD_PARTY, _PROJECT, _UNRESOLVED = range(len(LEVELS))
_MARK = re.compile(rf"(^[ \t]*)?{STAR_MARK}(\d+){STAR_MARK}(\n|$)?", re.M)


class ContextFinisher:
    """Finishes the contexts of one file's classes."""

    def __init__(self, file: FileFacts, resolver: Resolver) -> None:
        self.file = file
        self.resolver = resolver
        self._levels: dict[Requirement, int] = {".": _PROJECT}

    def finish(self, draft: ContextDraft) -> dict[str, str | None]:
        before, after = draft.before, draft.after
        level = max(map(self._level, draft.requirements), default=_BUILTINS)
        is_resolved = not draft.unbound
        if self.file.star_imports and before is not None and after is not None:
            supplied = self._supplied(draft, before + after)
            is_resolved = set(draft.unbound) <= {n for names in supplied.values() for n in names}
            level = max([level, *map(self._level, supplied)])
            before = self._write_stars(before, supplied, is_resolved).lstrip("\n")
            after = self._write_stars(after, supplied, is_resolved)
            after = after if after.strip() else ""
        if draft.is_broken or not is_resolved:
            level = _UNRESOLVED
        return {"context": before, "context_after": after, "dependency_level": LEVELS[level]}

    def _level(self, requirement: Requirement) -> int:
        if requirement not in self._levels:
            if not isinstance(requirement, str):
                level = min(max(map(self._level, one), default=_BUILTINS) for one in requirement)
            elif self.resolver.module_key(requirement, self.file.path) is not None:
                level = _PROJECT
            else:
                is_stdlib = requirement.partition(".")[0] in stdlib.MODULES
                level = _STDLIB if is_stdlib else _THIRD_PARTY
            self._levels[requirement] = level
        return self._levels[requirement]

    def _supplied(self, draft: ContextDraft, text: str) -> dict[str, list[str]]:
        """The wanted names that each star import in the text is known to bind."""
        wanted = {*draft.unbound, *draft.builtins}
        supplied = {}
        for mark in reversed(list(_MARK.finditer(text, 0, _end_of_marks(text)))):
            module = self.file.star_imports[int(mark[2])]
            if names := wanted & self.resolver.star_exports(module, self.file).names:
                supplied[module] = sorted(names)
                if mark[1] == "":  # it is unconditional, so earlier ones do not matter
                    wanted -= names
        return supplied

    def _write_stars(self, text: str, supplied: dict[str, list[str]], is_resolved: bool) -> str:
        def replace(mark: re.Match[str]) -> str:
            module = self.file.star_imports[int(mark[2])]
            indent, line_end = mark[1] or "", mark[3] or ""
            if not is_resolved and not self.resolver.star_exports(module, self.file).is_complete:
                return f"{indent}from {module} import *{line_end}"
            if module in supplied:
                return from_import(module, supplied[module], indent) + line_end
            return "" if mark[1] == "" and mark[3] is not None else f"{indent}pass{line_end}"

        end = _end_of_marks(text)
        return _MARK.sub(replace, text[:end]) + text[end:]


def _end_of_marks(text: str) -> int:
    """Where the line of the last star import ends, so that the rest need not be searched."""
    if (last := text.rfind(STAR_MARK)) < 0:
        return 0
    return text.find("\n", last) + 1 or len(text)
