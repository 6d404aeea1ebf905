"""Prompts are text files with `$names` in them. A folder of the user's may replace any."""

from pathlib import Path
from string import Template

from classmill.core.errors import UsageError
from classmill.core.textfiles import read_text
from classmill.store.files import replacing
from classmill.store.journal import digest

_FOLDER = Path(__file__).with_name("prompts")
# A prompt may drop any other name, but without these the model could not answer it.
_REQUIRED = ("skeleton", "method", "code", "first", "second", "tests")


def _own() -> dict[str, str]:
    return {path.stem: path.read_text("utf-8") for path in sorted(_FOLDER.glob("*.txt"))}


class Prompts:
    def __init__(self, folder: Path | None = None) -> None:
        self._templates = {name: Template(text.strip()) for name, text in _own().items()}
        if folder is None:
            return
        if not (paths := sorted(p for p in folder.glob("*.txt") if not p.name.startswith("."))):
            raise UsageError(
                f"--prompts: {folder} holds no .txt file. Make some with `classmill prompts`."
            )
        for path in paths:
            self._templates[path.stem] = self._checked(path)

    def _checked(self, path: Path) -> Template:
        if path.stem not in self._templates:
            raise UsageError(f"{path} replaces no prompt. They are {', '.join(self._templates)}.")
        text = read_text(path)
        template, known = Template(text.strip()), self._templates[path.stem].get_identifiers()
        used = template.get_identifiers()
        if unknown := [name for name in used if name not in known]:
            listed = ", ".join(f"${name}" for name in known) or "none"
            raise UsageError(
                f"{path}: ${unknown[0]} is not one of its names: {listed}. Write $$ for a dollar."
            )
        if missing := [name for name in _REQUIRED if name in known and name not in used]:
            raise UsageError(f"{path} must hold ${missing[0]}.")
        return template

    def fill(self, name: str, /, **values: str) -> str:
        instructions = self._templates["instructions"].safe_substitute()
        return self._templates[name].safe_substitute(values, instructions=instructions).strip()

    def edits_hash(self) -> str | None:
        """A hash of the prompts that differ from ours, or None if none does."""
        own = _own()
        edits = {name: text for name, text in self.identity.items() if text != own[name].strip()}
        return digest(edits)[:8] if edits else None

    @property
    def identity(self) -> dict[str, str]:
        return {name: template.template for name, template in self._templates.items()}


def write_prompts(folder: Path) -> list[str]:
    """The names of the files written. One that is there already stays."""
    missing = {n: text for n, text in _own().items() if not (folder / f"{n}.txt").exists()}
    for name, text in missing.items():
        with replacing(folder / f"{name}.txt") as file:
            file.write(text.encode())
    return [f"{name}.txt" for name in missing]
