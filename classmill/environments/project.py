"""A project's own environment: its tree, with the project and its tests' needs installed."""

import hashlib
import json
import os
import platform
import posixpath
import shutil
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from glob import escape, glob
from pathlib import Path

from filelock import FileLock

from classmill.core.cancellation import Cancellation
from classmill.core.errors import SetupError
from classmill.core.settings import Settings
from classmill.environments.cache import projects_folder
from classmill.environments.installer import InstallError, Workplace, open_installer
from classmill.environments.layout import TreeLayout
from classmill.environments.leftovers import keeping_only_bytecode
from classmill.environments.locks import folders_above, lock_of
from classmill.environments.pythons import MINORS, choose_python, has_python
from classmill.environments.records import Blueprint, load_blueprint, load_tree
from classmill.environments.sealing import lack_of_room, seal, state_of
from classmill.environments.setting_up import Attempt, Setup, projects_for
from classmill.sandbox.base import NOBODY, Limits, Sandbox
from classmill.sandbox.interpreter import Interpreter, Mount, find_interpreter
from classmill.sandbox.pool import Sandboxes
from classmill.sandbox.session import Launch
from classmill.sources.trees import ProjectTree
from classmill.store.journal import digest
from classmill.store.store import Store

ENVIRONMENT, PRISTINE = "/environment", "/pristine"
# The machine's own packages, among which the project may be.
_FOREIGN = ("python*/site-packages", "python*/dist-packages", "python*/ensurepip", "python-wheels")
_INSTALLED, _WARM_VERSION = "installed", 4


def _mounts(folder: Path, tree_at: str, is_writable: bool) -> list[Mount]:
    """The packages and the tree in an environment's folder, in that order."""
    places = {"environment": ENVIRONMENT, "tree": tree_at}
    return [Mount(str(folder / name), at, is_writable) for name, at in places.items()]


class ProjectEnvironment:
    """One project's environment, which is installed in the cache when it is first needed."""

    def __init__(self, maker: "ProjectEnvironments", blueprint: Blueprint) -> None:
        self._maker, self.blueprint, self.limits = maker, blueprint, maker.limits
        self.folder = maker.folder / blueprint.environment_id
        self.place, self.suite_seconds = blueprint.place, maker.settings.suite_seconds
        self.sandbox, self.packages = maker.sandbox, [n.replace("==", "-") for n in blueprint.lock]
        self._lock, self._views = threading.Lock(), dict[tuple[str, ...], Sandbox]()
        self._is_verified = False
        self._fault: str | None = None
        self.lacks_python: str | None = None
        try:
            self._python = choose_python(f"=={blueprint.python}.*", None)
        except SetupError as error:
            self._python, self.lacks_python = (blueprint.python, ""), str(error)
        self.python_version = self._python[0]
        self.hash = digest([blueprint, self.python_version, platform.machine()])
        self.identity = self.sandbox.name, self.limits, self.hash

    @cached_property
    def tree(self) -> ProjectTree:
        return load_tree(self._maker.store, self.blueprint.environment_id).needed()

    @cached_property
    def test_files(self) -> list[str]:
        """From its root."""
        root, suites = self.blueprint.root, TreeLayout(self.tree, self.blueprint.tests).suites
        return [path.removeprefix(root) for path in suites.get(root, ())]

    def prepare(self, sandboxes: Sandboxes, warm_up: Callable[[Launch], None]) -> str | None:
        """Verifies or installs it, or says why not. `warm_up` may write bytecode there."""
        with self._lock:
            if not (self._is_verified or self.lacks_python):
                try:
                    self._maker.make_blanks()
                    with FileLock(self._maker.empty_file.with_name(f"{self.folder.name}.lock")):
                        self._views.clear()
                        self._mend(sandboxes, warm_up)
                    self._fault = None
                except (SetupError, OSError) as error:
                    self._fault = lack_of_room(self._maker.folder) or str(error)
                self._is_verified = True
            return self.lacks_python or self._fault

    def _mend(self, sandboxes: Sandboxes, warm_up: Callable[[Launch], None]) -> None:
        warm = f"warm {_WARM_VERSION} {self._python}"
        if (state := state_of(self.folder)) == warm:
            return
        if state != _INSTALLED:
            shutil.rmtree(self.folder, ignore_errors=True)
            whole = ProjectTree(self.tree.packed)
            self._maker.install(whole, self.blueprint, self._python, sandboxes)
        for path in self.tree.left_out:
            if (
                (file := self.folder / "tree" / path)
                .resolve()
                .is_relative_to(self.folder.resolve())
            ):
                file.unlink(missing_ok=True)
        own = _mounts(self.folder, self.place, is_writable=True)
        with keeping_only_bytecode(self.folder):
            warm_up(self._launch(self._around(own)))
        seal(self.folder, warm)

    def distrust(self) -> None:
        """It is then verified again, and gets new sandboxes."""
        with self._lock:
            self._is_verified = False

    @cached_property
    def _base_mounts(self) -> list[Mount]:
        base = find_interpreter(self._python[1]).mounts
        folders = [*(mount.target for mount in base), "/usr/lib", "/usr/local/lib", "/usr/share"]
        foreign = {p for one in folders for name in _FOREIGN for p in glob(f"{escape(one)}/{name}")}
        real = sorted(path for path in foreign if not Path(path).parent.is_symlink())
        return [*base, *(Mount(str(self._maker.empty_folder), path) for path in real)]

    def _around(self, own: list[Mount]) -> Sandbox:
        python = Interpreter(f"{ENVIRONMENT}/bin/python", [*self._base_mounts, *own])
        return self.sandbox.with_python(python)

    @cached_property
    def _tree_mib(self) -> int:
        sizes = (path.lstat().st_size + 4096 for path in (self.folder / "tree").rglob("*"))
        return sum(sizes) // 2**20 + 1

    def _launch(
        self, around: Sandbox, source: str = "", preload: tuple[str, ...] = (), seed: int = 0
    ) -> Launch:
        room = self.limits._replace(disk_mib=self.limits.disk_mib + self._tree_mib, output_mib=256)
        options = source, self.place, self.blueprint.root, json.dumps(self.blueprint.variables)
        return Launch(around, room, "harness.inside.suite", preload, seed, options)

    def _hiding(self, hidden: Sequence[str], mounts: list[Mount]) -> Sandbox:
        """A sandbox in which those files of its folder, and their bytecode, are empty."""
        masks = []
        for path in (self.folder / one for one in hidden):
            for file in (path, *path.parent.glob(f"__pycache__/{escape(path.stem)}.*")):
                own = next((one for one in mounts if file.is_relative_to(one.source)), None)
                if own and file.is_file() and not file.is_symlink():
                    target = posixpath.join(own.target, file.relative_to(own.source))
                    masks.append(Mount(str(self._maker.empty_file), target))
        return self._around([*mounts, *masks])

    def launch(self, hidden: Sequence[str], preload: tuple[str, ...] = (), seed: int = 0) -> Launch:
        with self._lock:  # what is hidden in a folder that is being mended would be incomplete
            if (view := self._views.get(key := tuple(hidden))) is None:
                mounts = _mounts(self.folder, PRISTINE, is_writable=False)
                view = self._views[key] = self._hiding(hidden, mounts)
        return self._launch(view, PRISTINE, preload, seed)

    def launch_without_tree(self, hidden: Sequence[str]) -> Launch:
        """A launch with the packages alone, and room for a tree that the caller brings."""
        packages = _mounts(self.folder, PRISTINE, is_writable=False)[:1]
        return self._launch(self._hiding(hidden, packages))


class ProjectEnvironments:
    def __init__(self, store: Store, settings: Settings, sandbox: Sandbox, limits: Limits) -> None:
        self.store, self.settings, self.sandbox, self.limits = store, settings, sandbox, limits
        self.folder, self.cancellation = projects_folder(store, settings), Cancellation()
        self.empty_folder, self.empty_file = (self.folder.with_name(n) for n in ("none", "nothing"))
        self._known: dict[str, ProjectEnvironment] = {}

    def make_blanks(self) -> None:
        """What a sandbox shows in the place of what it hides."""
        self.empty_folder.mkdir(parents=True, exist_ok=True)
        self.empty_file.touch()

    def get(self, environment_id: str) -> ProjectEnvironment:
        if environment_id not in self._known:
            found = ProjectEnvironment(self, load_blueprint(self.store, environment_id))
            if found.lacks_python:  # which may be installed before the next call
                return found
            self._known.setdefault(environment_id, found)
        return self._known[environment_id]

    def adopt(self, blueprint: Blueprint, tree: ProjectTree) -> ProjectEnvironment:
        """The environment of a blueprint that need not be stored yet."""
        environment = self._known[blueprint.environment_id] = ProjectEnvironment(self, blueprint)
        environment.tree = tree.needed()
        return environment

    def resolve(
        self,
        tree: ProjectTree,
        attempt: Attempt,
        date: datetime | None,
        sandboxes: Sandboxes,
        log: Callable[[str], None],
    ) -> Blueprint:
        """Installs what the project declares, by its lock or else as it stood at that date."""
        layout, recipe = TreeLayout(tree, attempt.recipe.tests), attempt.recipe
        projects = recipe.install or projects_for(layout, attempt.root)
        python = choose_python(
            _allowed(layout, projects, attempt), date, _newest(layout, attempt.root)
        )
        checksum, minor = hashlib.sha256(tree.packed).hexdigest(), python[0].rpartition(".")[0]
        day = date.isoformat() if date else None
        unlocked = Blueprint(checksum, attempt.root, minor, day, [], tests=recipe.tests)
        return self.install(tree, unlocked, python, sandboxes, attempt, log)

    def copy(self, made: Blueprint, blueprint: Blueprint) -> None:
        """Spares the tests of another folder an installation of the same packages."""
        source, folder = (
            self.folder / made.environment_id,
            self.folder / f"new-{os.urandom(8).hex()}",
        )
        with suppress(OSError):
            if state_of(source):
                shutil.copytree(source, folder, symlinks=True, copy_function=os.link)
                for path in (folder, *folder.rglob("*")) if os.geteuid() == 0 else ():
                    os.lchown(path, NOBODY, NOBODY)
                seal(folder, _INSTALLED)
                folder.rename(self.folder / blueprint.environment_id)
        shutil.rmtree(folder, ignore_errors=True)

    def install(
        self,
        tree: ProjectTree,
        blueprint: Blueprint,
        python: tuple[str, str],
        sandboxes: Sandboxes,
        attempt: Attempt | None = None,
        log: Callable[[str], None] = lambda _: None,
    ) -> Blueprint:
        """Without an attempt, just what the blueprint says."""
        folder = self.folder / f"new-{os.urandom(8).hex()}"
        date = datetime.fromisoformat(blueprint.date) if blueprint.date else None
        mounts = _mounts(folder, blueprint.place, is_writable=True)
        workplace = Workplace(python[1], int(python[0].split(".")[1]), mounts, date, log=log)
        try:
            (folder / "environment").mkdir(parents=True)
            folder.chmod(0o755)
            tree.unpack(folder / "tree")
            with open_installer(
                self.settings, self.sandbox, sandboxes, workplace, self.cancellation
            ) as installer:
                setup = Setup(installer, TreeLayout(tree, blueprint.tests), blueprint)
                blueprint = setup.anew(attempt) if attempt else setup.again()
            seal(folder, _INSTALLED)
            with suppress(OSError):  # another command has made it meanwhile
                folder.rename(self.folder / blueprint.environment_id)
        except OSError as error:
            cause = lack_of_room(self.folder) or f"its tree cannot be written: {error.strerror}"
            raise InstallError(cause, may_pass=True) from None
        except InstallError:
            if full := lack_of_room(self.folder):
                raise InstallError(full, may_pass=True) from None
            raise
        finally:
            shutil.rmtree(folder, ignore_errors=True)
        return blueprint


def _newest(layout: TreeLayout, root: str) -> int:
    """A young project's packages often lag behind the Python of its date."""
    lock = lock_of(layout.tree, root, layout.declared(root).name)
    stated = (layout.declared(one).newest_python() for one in folders_above(root))
    limits = next(filter(None, stated), None), lock.newest_python() if lock else None
    return min(filter(None, limits), default=MINORS[-1])


def _allowed(layout: TreeLayout, projects: list[str], attempt: Attempt) -> str:
    """The Pythons that all those projects allow, or else those that the tested one does."""
    if attempt.recipe.python:
        return f"=={attempt.recipe.python}.*"
    shared = ",".join(filter(None, (layout.declared(one).allowed_pythons() for one in projects)))
    return shared if has_python(shared) else layout.declared(attempt.root).allowed_pythons()
