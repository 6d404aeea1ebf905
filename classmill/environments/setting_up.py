"""Install a project as its authors do, or again as a blueprint says."""

import posixpath
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatch

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from classmill.core.recipes import EnvironmentRecipe
from classmill.environments.declarations import Declarations
from classmill.environments.installer import Installer, InstallError
from classmill.environments.layout import TreeLayout
from classmill.environments.locks import Lock, folders_above, lock_of
from classmill.environments.needs import Breadth, Needs, lists_in
from classmill.environments.project_files import texts_in
from classmill.environments.records import Blueprint
from classmill.environments.relay import DATED, LATEST, LOCKED

# A tree has no history, from which these tools would take its version.
VERSION_VARIABLES = (
    *("SETUPTOOLS_SCM_PRETEND_VERSION", "PDM_BUILD_SCM_VERSION", "PBR_VERSION"),
    *("POETRY_DYNAMIC_VERSIONING_BYPASS", "UV_DYNAMIC_VERSIONING_BYPASS"),
)


@dataclass(frozen=True)
class Attempt:
    """What to install for the tests of one folder."""

    root: str
    recipe: EnvironmentRecipe
    breadth: Breadth = Breadth.USUAL
    missing: Collection[str] = ()
    # These two are filled in: what could not be installed and why, and what had no date.
    lacks: list[str] = field(default_factory=list)
    undated: set[str] = field(default_factory=set)


def uv_workspace_of(layout: TreeLayout, root: str) -> str | None:
    """The folder of the uv workspace that has it. All its members get the same packages."""
    for folder in folders_above(root):
        table = layout.declared(folder).files.table("tool.uv.workspace")
        has_it, spares_it = (
            any(
                fnmatch(root.removeprefix(folder), f"{posixpath.normpath(one)}/")
                for one in texts_in(table.get(key))
            )
            for key in ("members", "exclude")
        )
        if table and (folder == root or (has_it and not spares_it)):
            return folder
    return None


def projects_for(layout: TreeLayout, root: str) -> list[str]:
    """Those to install for the tests of that folder, besides any that they depend on."""
    if (workspace := uv_workspace_of(layout, root)) is None:
        return layout.tested_by(root)
    return [
        workspace,
        *(one for one in layout.projects if uv_workspace_of(layout, one) == workspace),
    ]


def linking_files(tree: Mapping[str, bytes], folders: Sequence[str], place: str) -> dict[str, str]:
    """The files in site-packages that put those folders on the path, and give each its version."""
    paths = "".join(f"{place}/{one}{inner}\n" for one in folders for inner in ("src", ""))
    files = {"project.pth": paths} if folders else {}
    for declared in (Declarations(tree, one) for one in folders):
        stated = str(declared.files.table("project").get("version", declared.version))
        if re.fullmatch(r"[\w-]+", declared.name) and re.fullmatch(r"[\w.!+]+", stated):
            text = f"Metadata-Version: 1.1\nName: {declared.name}\nVersion: {stated}\n"
            files[f"{declared.name.replace('-', '_')}-{stated}.egg-info"] = text
    return files


class Setup:
    """A project of the tree is installed as a link to its folder, so there is no copy."""

    def __init__(self, installer: Installer, layout: TreeLayout, blueprint: Blueprint) -> None:
        self._installer, self._layout, self._blueprint = installer, layout, blueprint
        self._built: list[str] = []
        self._linked: list[str] = []
        self._names = {layout.declared(one).name for one in layout.projects} - {""}
        if not layout.declared("").is_published:  # or its name is its own on the index too
            installer.relay.withheld = set(self._names)

    def _build(self, folder: str) -> str | None:
        variables = dict.fromkeys(VERSION_VARIABLES, self._layout.declared(folder).version)
        arguments = ["--no-deps", "--no-sources", "--editable", f"{self._blueprint.place}/{folder}"]
        return self._installer.install(arguments, variables=variables)

    def _links(self, folders: Sequence[str]) -> dict[str, str]:
        files = linking_files(self._layout.tree, folders, self._blueprint.place)
        return {f"{self._installer.site_packages}/{name}": text for name, text in files.items()}

    def _lock(self) -> Lock | None:
        root = self._blueprint.root
        return lock_of(self._layout.tree, root, self._layout.declared(root).name)

    def again(self) -> Blueprint:
        built, linked = self._blueprint.folders(self._layout.tree)
        for folder in built:
            if cause := self._build(folder):
                raise InstallError(f"{folder or 'it'} cannot be built: {cause}")
        self._installer.relay.lock = self._lock() if self._blueprint.lock_file else None
        pins = ["--no-deps", *self._blueprint.lock]
        if cause := self._installer.install(pins, [LATEST], files=self._links(linked)):
            raise InstallError(f"its locked packages cannot be installed: {cause}")
        return self._blueprint

    def anew(self, attempt: Attempt) -> Blueprint:
        layout, root, recipe = self._layout, attempt.root, attempt.recipe
        workspace, projects = uv_workspace_of(layout, root), projects_for(layout, root)
        needs = Needs(
            layout, lambda one: self._take(one, attempt), attempt.breadth, attempt.missing
        )
        for folder in recipe.install or projects:
            needs.add_project(folder, is_essential=bool(recipe.install) or folder == root)
        needs.add_packages(recipe.packages, root)
        needs.add_tests(root if workspace is None else workspace, recipe.install or projects)
        self._installer.relay.undated = attempt.undated
        lock = self._install(needs, attempt)
        own = {layout.declared(one).name for one in self._linked}
        pins = [one for one in self._installer.lock() if one.partition("==")[0] not in own]
        variables = layout.declared(root).runners.variables | recipe.env
        made = {"built": self._built, "linked": self._linked, "lock_file": lock and lock.path}
        return replace(self._blueprint, lock=pins, variables=variables, **made)  # type: ignore[arg-type]

    def _take(self, folder: str, attempt: Attempt) -> dict[str, list[str]]:
        declared = self._layout.declared(folder)
        # Without a builder, uv takes a project for an application.
        is_an_application = not declared.names_a_builder and declared.is_workspace
        if declared.is_installable and not is_an_application:
            before = {one["name"] for one in self._installer.installed}
            if not (cause := self._build(folder)):
                self._built.append(folder)
                new = (one for one in self._installer.installed if one["name"] not in before)
                return lists_in(line for one in new for line in one["requires"])
            # Its code may run from its folder, but only a build could tell what a setup.py needs.
            is_needed = folder in (attempt.recipe.install or [attempt.root])
            if is_needed and declared.files.text("setup.py") and not declared.is_described:
                raise InstallError(f"it cannot be built: {cause}")
            if declared.names_a_builder:
                attempt.lacks.append(f"{folder or 'it'} cannot be built: {cause}")
        self._linked.append(folder)
        return declared.stated_lists()

    def _install(self, needs: Needs, attempt: Attempt) -> Lock | None:
        """Gives the lock that it has honoured."""
        relay, lock = self._installer.relay, self._lock()
        essential, wanted = needs.essential, needs.wanted
        elsewhere = (needs.elsewhere | (lock.elsewhere if lock else set())) - self._names
        relay.withheld |= elsewhere
        attempt.lacks.extend(f"{name} is not from an index" for name in sorted(needs.elsewhere))
        owners = [self._layout.declared(one) for one in folders_above(attempt.root)]
        overrides = [line for one in owners for line in one.of_uv("override-dependencies")]
        files = self._links(self._linked) | {
            # Not even a package that depends on the project may bring its own copy of it.
            "excludes.txt": "\n".join(sorted(self._names | elsewhere)),
            "overrides.txt": "\n".join(overrides),
            "constraints.txt": "\n".join(
                line for one in owners for line in one.of_uv("constraint-dependencies")
            ),
        }

        def install(requirements: list[str], views: Sequence[str]) -> str | None:
            flags = [f"--{name}={name}.txt" for name in ("excludes", "overrides", "constraints")]
            return self._installer.install([*flags, "--", *requirements], views, files=files)

        views = [DATED, LATEST]
        if lock:
            # As uv does, what the project has changed since it was locked is resolved anew.
            overridden = {canonicalize_name(re.split(r"[^\w.-]", one)[0]) for one in overrides}
            changed = [one for one in map(Requirement, essential) if _is_stale(one, lock)]
            for name in {one.name for one in changed} - overridden:
                lock.versions.pop(name, None)
            relay.lock, views = lock, [LOCKED, *(views if changed else ())]
        if install([*essential, *wanted], views[:1]) is None:
            return lock
        if cause := install(essential, views):
            what = (
                f"its lock, {lock.path}, cannot be met"
                if lock
                else "what it requires cannot be installed"
            )
            raise InstallError(f"{what}: {cause}")
        for one in wanted:  # one that cannot be had costs only the tests that use it
            if cause := install([*essential, one], views[:1]):
                (loose := Requirement(one)).specifier = SpecifierSet()
                if install([*essential, str(loose)], views):
                    attempt.lacks.append(f"{loose.name} cannot be installed: {cause}")
        return lock


def _is_stale(wanted: Requirement, lock: Lock) -> bool:
    """A lock may lack what only another platform or Python needs."""
    return not lock.allows(wanted) and not wanted.marker
