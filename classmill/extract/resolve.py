"""Follow references through a repository's imports to the classes that they name."""

from typing import NamedTuple

from classmill.extract import stdlib
from classmill.extract.modules import ModuleIndex
from classmill.extract.records import ALIAS, UNBOUND, FileFacts, Meanings, Reference

# Real chains of re-exports have a handful of links.
_MAX_IMPORT_CHAIN = 60


class Found(NamedTuple):
    """`target` is a class's number in the repository, or the dotted name of a foreign one."""

    target: int | str
    is_known_class: bool = True  # false for a name from a package that we cannot see
    is_exact: bool = True  # false for an attribute of the class, as in `Colour.RED`
    is_alias: bool = False


class StarExports(NamedTuple):
    names: frozenset[str]
    is_complete: bool


class Resolver:
    def __init__(self, files: list[FileFacts], modules: ModuleIndex) -> None:
        self.modules = modules
        self.files = {file.path: file for file in files}
        self.first_class: dict[str, int] = {}
        self.members: dict[tuple[int, str], int] = {}
        count = 0
        for file in files:
            self.first_class[file.path] = count
            for index, facts in enumerate(file.classes):
                if facts.is_member and facts.parent is not None:
                    self.members[count + facts.parent, facts.values["name"]] = count + index
            count += len(file.classes)
        self._keys: dict[tuple[str, str, str], str | None] = {}
        self._found: dict[tuple[str, tuple[str, ...]], Found | None] = {}
        self._following: set[tuple[str, tuple[str, ...]]] = set()
        self._stars: dict[str, StarExports] = {}

    def first(self, meanings: Meanings, file: FileFacts, rest: Reference = ()) -> Found | None:
        best = None
        for reference in meanings:
            found = self._follow(reference + rest, file)
            if found is not None and found.is_known_class:
                return found
            best = best or found
        return best

    def module_key(self, module: str, importer: str, member: str = "") -> str | None:
        key = module, importer, member
        if key not in self._keys:
            self._keys[key] = self.modules.resolve(module, importer, member)
        return self._keys[key]

    def _follow(self, reference: Reference, file: FileFacts) -> Found | None:
        root, rest = reference[0], reference[1:]
        if type(root) is int:
            target = self.first_class[file.path] + root
            for name in rest:
                if (target, name) not in self.members:
                    return Found(target, is_exact=False)
                target = self.members[target, name]
            return Found(target)
        if root == ALIAS:
            found = self._follow(rest, file)
            return found and found._replace(is_alias=True)
        if root != UNBOUND:
            return self._in_module(root[1:], rest, file)
        if file.star_imports and (module := self.star_with(rest[0], file)) is not None:
            return self._in_module(module, rest, file)
        if rest[0] in stdlib.BUILTIN_CLASSES:
            return Found("builtins." + rest[0], is_exact=len(rest) == 1)
        return Found(".".join(rest), is_known_class=False)

    def _in_module(self, module: str, names: tuple[str, ...], file: FileFacts) -> Found | None:
        if not names:
            return None
        key = self.module_key(module, file.path, names[0])
        if key is None:
            return _foreign(module, names)
        step = key, names
        if step in self._found:
            return self._found[step]
        if step in self._following or len(self._following) > _MAX_IMPORT_CHAIN:
            return None
        self._following.add(step)
        found = self._in_project(key, names) or Found(".".join(names), is_known_class=False)
        self._following.remove(step)
        if not self._following:  # an inner answer may have been cut short by a cycle
            self._found[step] = found
        return found

    def _in_project(self, key: str, names: tuple[str, ...]) -> Found | None:
        for position, name in enumerate(names):
            file = self._file(key)
            found = None
            if file is not None and name in file.symbols:
                found = self.first(file.symbols[name], file, names[position + 1 :])
            elif file is not None and (module := self.star_with(name, file)) is not None:
                found = self._in_module(module, names[position:], file)
            key = f"{key}/{name}" if key else name
            if (found and found.is_known_class) or not self.modules.exists(key):
                return found
        return None

    def _file(self, key: str) -> FileFacts | None:
        return self.files.get(self.modules.files.get(key, ""))

    def star_with(self, name: str, file: FileFacts) -> str | None:
        """The last of the file's star imports that is known to supply the name."""
        for module in reversed(file.star_imports):
            if name in self.star_exports(module, file).names:
                return module
        return None

    def star_exports(self, module: str, importer: FileFacts) -> StarExports:
        key = self.module_key(module, importer.path)
        if key is None:
            names = stdlib.star_names(module)
            return StarExports(names or frozenset(), names is not None)
        if key not in self._stars:
            self._stars[key] = self._project_exports(key)
        return self._stars[key]

    def _project_exports(self, start: str) -> StarExports:
        names: set[str] = set()
        is_complete, pending, seen = True, [start], {start}
        while pending:
            key = pending.pop()
            file = self._file(key)
            if file is None:
                is_complete = False
            elif file.exports is not None:
                names.update(n for n in file.exports if key == start or not n.startswith("_"))
            else:
                is_complete &= "__all__" not in file.symbols
                names.update(name for name in file.symbols if not name.startswith("_"))
                for module in file.star_imports:
                    inner = self.module_key(module, file.path)
                    if inner is None:
                        foreign = self.star_exports(module, file)
                        names |= foreign.names
                        is_complete &= foreign.is_complete
                    elif inner not in seen:
                        seen.add(inner)
                        pending.append(inner)
        return StarExports(frozenset(names), is_complete)


def _foreign(module: str, names: tuple[str, ...]) -> Found:
    for position, name in enumerate(names):
        if home := stdlib.classes_in(module).get(name):
            is_alias = home.startswith("builtins.") and home != "builtins." + name
            return Found(home, is_exact=position == len(names) - 1, is_alias=is_alias)
        if not stdlib.is_module(f"{module}.{name}"):
            return Found(".".join([module, *names[position:]]), is_known_class=False)
        module = f"{module}.{name}"
    return Found(module, is_known_class=False)
