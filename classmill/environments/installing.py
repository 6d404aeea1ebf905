"""Make the environment that a benchmark's tests need: a virtual environment, or a Docker image."""

import io
import sys
import tarfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from classmill.core.errors import SetupError, UsageError
from classmill.environments.tools import Tools, run_on_host

_PACKAGES = Path(__file__).with_name("packages.txt")
_DOCKERFILE = Path(__file__).with_name("environment.Dockerfile")
_NLTK_DATA = ("punkt_tab", "averaged_perceptron_tagger_eng", "wordnet", "omw-1.4")


class Wanted(NamedTuple):
    requirements: list[str]
    unknown_modules: list[str]

    @property
    def nltk_data(self) -> Sequence[str]:
        return _NLTK_DATA if any(one.startswith("nltk") for one in self.requirements) else ()


def wanted_for(imported: Iterable[str], packages: Sequence[str]) -> Wanted:
    """What to install for those modules. A package that the user names replaces ours."""
    lines = (line.partition(":") for line in _PACKAGES.read_text("utf-8").splitlines())
    known = {module: pins.split() for module, _, pins in lines if not module.startswith("#")}
    modules = sorted({name.partition(".")[0] for name in imported} - sys.stdlib_module_names)
    texts = [*(pin for module in modules for pin in known.get(module, ())), *packages]
    try:
        by_name = {canonicalize_name(Requirement(text).name): text for text in texts}
    except InvalidRequirement as error:
        raise UsageError(f"--package: {error}") from None
    return Wanted(sorted(by_name.values()), [one for one in modules if one not in known])


def make_folder(folder: Path, base: str, replace: bool) -> None:
    """Makes a virtual environment. One that exists stays, unless `replace` finds another Python."""
    python = folder / "bin/python"
    if not (folder / "pyvenv.cfg").exists() and folder.exists() and any(folder.iterdir()):
        raise UsageError(
            f"{folder} exists, and is not a virtual environment. Choose another --out."
        )
    if not python.exists() or (replace and not python.samefile(base)):
        create = base, "-m", "venv", "--clear", str(folder)
        # Debian's own Python cannot put pip into a new environment.
        if run_on_host(*create) and (cause := run_on_host(*create, "--without-pip")):
            raise SetupError(f"Cannot create {folder}: {cause}")


def fill_folder(
    folder: Path, wanted: Wanted, tools: Tools, tell: Callable[[str], None]
) -> dict[str, str]:
    """Returns what could not be installed, and why."""
    failures = {}
    tell(f"installing {len(wanted.requirements)} packages")
    if tools.install(wanted.requirements):
        for requirement in wanted.requirements:
            tell(f"installing {requirement}")
            # A pinned version may not exist for this Python. The run records what it really had.
            is_ours = requirement in _PACKAGES.read_text("utf-8").split()
            loose = requirement.partition("==")[0] if is_ours else requirement
            if tools.install([requirement]) and (cause := tools.install([loose])):
                failures[requirement] = cause
    if wanted.nltk_data:
        tell("downloading NLTK's data")
        download = "-m", "nltk.downloader", "--exit-on-error", "--dir", str(folder / "nltk_data")
        if cause := tools.download([*download, *wanted.nltk_data]):
            failures["NLTK's data"] = cause
        # NLTK may keep its files to their owner, and root's sandbox runs as another user.
        run_on_host("chmod", "-R", "a+rX,go-w", folder / "nltk_data")
    return failures


def make_image(name: str, base: str | None, wanted: Wanted, tell: Callable[[str], None]) -> None:
    from classmill.sandbox.container import docker_client, docker_errors

    files = {
        "Dockerfile": _DOCKERFILE.read_bytes(),
        "requirements.txt": "\n".join(wanted.requirements).encode(),
    }
    with tarfile.open(fileobj=(context := io.BytesIO()), mode="w") as archive:
        for path, data in files.items():
            (member := tarfile.TarInfo(path)).size = len(data)
            archive.addfile(member, io.BytesIO(data))
    context.seek(0)
    arguments = {"NLTK_DATA_NAMES": " ".join(wanted.nltk_data), **({"BASE": base} if base else {})}
    with docker_errors(f"build {name}"):
        steps = docker_client().api.build(
            fileobj=context,
            custom_context=True,
            tag=name,
            buildargs=arguments,
            network_mode=None if wanted.requirements else "none",
            forcerm=True,
            decode=True,
        )
        for step in steps:
            if "error" in step:
                raise SetupError(f"Docker cannot build {name}: {step['error']}")
            if line := step.get("stream", "").strip():
                tell(line[:100])
