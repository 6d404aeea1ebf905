"""What a project tells tox and Hatch about its tests. Either tool would run code to read it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from classmill.core.recipes import may_be_set
from classmill.environments.project_files import ProjectFiles, ini_of, table_at, texts_in

ROOT = "{root}"  # in a variable's value, it stands for the project's folder
_FOR_SOME = re.compile(r"[\w{},.!-]+ *:")  # as in `py27: mock`
_REFERENCE = re.compile(r"\{\[([^\]]+)\](\w+)\}")
_DEFAULT = re.compile(r"\{env:\w+:([^{}]*)\}")
_DEEPEST = 5
_OF_TOOLS = ("COV", "PIP_", "UV_", "PYTHON", "TOX_")


@dataclass
class RunnerSettings:
    requirements: list[str] = field(default_factory=list)
    lists: list[str] = field(default_factory=list)  # the names of extras and groups
    variables: dict[str, str] = field(default_factory=dict)

    def set(self, name: str, value: Any) -> None:
        """One that needs the tool, or the machine's own variables, is left out."""
        text = _DEFAULT.sub(r"\1", str(value).strip()).replace("{/}", "/")
        text = re.sub(r"\{tox(?:inidir|_root)\}", ROOT, text)
        is_plain = isinstance(value, str | int) and "{" not in text.replace(ROOT, "")
        if is_plain and may_be_set(name) and not name.startswith(_OF_TOOLS):
            self.variables[name] = text


def of_runners(files: ProjectFiles) -> RunnerSettings:
    found = RunnerSettings()
    legacy = str(files.table("tool.tox").get("legacy_tox_ini", ""))
    for text in (files.text("tox.ini"), files.text("setup.cfg"), legacy):
        found.requirements += _in_ini(text, "testenv", "deps")
        for key in ("extras", "dependency_groups"):
            found.lists += re.findall(r"[\w.-]+", " ".join(_in_ini(text, "testenv", key)))
        for line in (*_in_ini(text, "testenv", "setenv"), *_in_ini(text, "testenv", "set_env")):
            name, has_value, value = line.partition("=")
            if has_value:
                found.set(name.strip(), value)
    hatch = hatch_environments(files)
    tables = [
        table_at("env_run_base", one) for one in (files.toml("tox.toml"), files.table("tool.tox"))
    ]
    for table in (*tables, *(hatch[name] for name in hatch if name in ("test", "hatch-test"))):
        found.requirements += texts_in(table.get("deps"))
        for key in ("extras", "dependency_groups", "features", "dependency-groups"):
            found.lists += texts_in(table.get(key))
        for name, value in (table_at("set_env", table) | table_at("env-vars", table)).items():
            found.set(name, value)
    found.lists += texts_in(hatch.get("default", {}).get("features"))
    found.requirements = files.expanded(found.requirements)
    return found


def hatch_environments(files: ProjectFiles) -> dict[str, dict[str, Any]]:
    listed = files.table("tool.hatch.envs") | table_at("envs", files.toml("hatch.toml"))
    return {name: own for name, own in listed.items() if isinstance(own, dict)}


def _in_ini(text: str, section: str, key: str, depth: int = _DEEPEST) -> Iterator[str]:
    """The lines of that setting that hold for every environment."""
    for line in ini_of(text).get(section, key, fallback="").strip().splitlines():
        if (reference := _REFERENCE.fullmatch(line)) and depth:
            yield from _in_ini(text, reference[1], reference[2], depth - 1)
        elif not _FOR_SOME.match(line):
            yield line
