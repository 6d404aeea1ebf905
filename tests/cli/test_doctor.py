import subprocess
from pathlib import Path

import pytest

from classmill.generation.strategies import STRATEGIES
from classmill.scoring.protocols import PROTOCOLS
from tests.support.commands import run_process
from tests.support.machine import CLASSMILL
from tests.support.stores import fill_store


def findings(summary):
    return {one["check"]: one for one in summary["checks"]}


@pytest.mark.usefixtures("bubblewrap")
def test_a_sound_machine_passes_with_notes_on_what_is_optional(cli):
    found = findings(cli.json("doctor"))
    assert [found[name]["status"] for name in ("git", "Prefect", "bubblewrap", "tsed")] == [
        "ok"
    ] * 4
    assert [found[name]["status"] for name in ("store", "docker", "pynguin")] == ["note"] * 3
    assert all(one["mend"] for one in found.values() if one["status"] != "ok")


def test_each_fault_is_named_with_its_remedy(tmp_path, monkeypatch):
    fill_store(tmp_path, {"one": {"m.py": "class A: pass"}})
    next(Path("classmill-data/shards").glob("*.parquet")).write_text("damaged")
    monkeypatch.setenv("PATH", str(tmp_path))
    (tmp_path / "file").touch()
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path / "file/prefect"))
    found = findings(run_process("doctor", "--json", status=1).json)
    faults = {name for name, one in found.items() if one["status"] == "fault" and one["mend"]}
    assert faults == {"git", "store", "Prefect", "bubblewrap", "docker"}


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("bench mi", ["mine"]),
        ("generate --stra", ["--strategy"]),
        ("generate --strategy ", list(STRATEGIES)),
        ("eval --protocol ", list(PROTOCOLS)),
        ("bench check --sandbox d", ["docker"]),
    ],
)
def test_the_shell_completes_commands_flags_and_values(monkeypatch, typed, expected):
    program = Path(CLASSMILL[0]).with_name("classmill")
    monkeypatch.setenv("_CLASSMILL_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", f"classmill {typed}")
    monkeypatch.setenv("COMP_CWORD", str(typed.count(" ") + 1))
    assert subprocess.run([program], capture_output=True, text=True).stdout.split() == expected
