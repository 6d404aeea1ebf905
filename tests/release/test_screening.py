"""Each reason both ways: what it is meant for is dropped, and a look-alike is kept."""

import inspect
import json
import string
from datetime import datetime
from pathlib import Path

import pytest

from classmill.core.errors import ClassmillError, UsageError
from tests.support.machine import reference_file
from tests.support.releases import (
    MIT,
    cut,
    dropped_of,
    large_class,
    licensed_store,
    rows_of,
)
from tests.support.repositories import Repository
from tests.support.stores import fill_store

KEPT = "SELECT name FROM classes ORDER BY name"


def kept(release="v1"):
    return [name for (name,) in rows_of(release, KEPT)]


def tagged(expression, name):
    return f"# SPDX-License-Identifier: {expression}\n{large_class(name)}"


def test_license(tmp_path):
    fill_store(
        tmp_path,
        {
            "bare": {"m.py": large_class("Unlicensed")},
            "odd": {"LICENSE": "Ask us first.", "m.py": large_class("Unknown")},
            "mixed": {
                **MIT,
                "a.py": large_class("Permitted"),
                "b.py": tagged("GPL-3.0-only", "Copyleft"),
                "c.py": tagged("GPL-3.0-only OR Apache-2.0", "Either"),
                "d.py": tagged("GPL-3.0-only AND MIT", "Both"),
            },
        },
    )
    refused = cut()["refused_licenses"]
    assert kept() == ["Either", "Permitted"]
    assert refused == dict.fromkeys(
        ["GPL-3.0-only", "GPL-3.0-only AND MIT", "NOASSERTION", "NONE"], 1
    )
    assert set(dropped_of().values()) == {("license", None)}
    cut("v2", allow_licenses=["gpl-3.0", "none"])
    assert list(dropped_of("v2")) == ["Unknown"]
    with pytest.raises(UsageError, match="'Apache' is not an SPDX"):
        cut("v3", allow_licenses=["Apache"])


def test_opt_out(cli, git_server, monkeypatch):
    monkeypatch.setenv("CLASSMILL_GITHUB_URL", git_server.url)
    names = ["shy/one", "shy/two", "shyer/one", "open/hidden", "open/hidden-not", "open/shy"]
    for number, name in enumerate(names):
        git_server.repository(name).commit({**MIT, "m.py": large_class(f"C{number}")})
    cli("build", *names)
    Path("out.txt").write_text("# Asked in May\nSHY\nhttps://github.com/open/hidden.git\nnobody\n")
    summary = cut(opt_out="out.txt")
    assert dropped_of() == dict.fromkeys(["C0", "C1", "C3"], ("opt_out", None))
    assert summary["unmatched_opt_outs"] == ["nobody"]


def test_a_secret_is_dropped_and_shown_nowhere(cli, prefect, tmp_path):
    secret = "ghp_" + (string.digits + string.ascii_lowercase)[::-1]
    files = {
        "a.py": large_class("Holds") + f'        self.token = "{secret}"\n',
        "b.py": f'KEY = "{secret}"\n' + large_class("Needs") + "        return KEY\n",
        "c.py": f'KEY = "{secret}"\n' + large_class("Beside"),
        "d.py": "import os\n" + large_class("Reads") + '        password = os.environ["PW"]\n',
    }
    licensed_store(tmp_path, {"one": files})
    said = cli("release", "v1")
    assert dropped_of() == dict.fromkeys(["Holds", "Needs"], ("secret", None))
    shown = [*said, *(prefect.post(f"/{kind}/filter").text for kind in ("logs", "artifacts"))]
    shown += [rows_of("v1", f"FROM {table}") for table in ("classes", "methods", "dropped")]
    shown += [path.read_text() for path in Path("classmill-data/releases/v1").glob("*.*")]
    assert secret[4:] not in str(shown)


def test_contaminated(bare_cli, tmp_path):
    problem = {"task_id": "B_1", "class_name": "Solved", "solution_code": large_class("Solved")}
    Path("bench.json").write_text(json.dumps([problem]))
    files = {
        "a.py": inspect.getsource(string.Formatter).replace("Formatter", "Borrowed"),
        "b.py": large_class("Formatter"),
        "c.py": "class Error(Exception):\n    pass\n",
        "d.py": large_class("Solved").replace("solved_7 ", "other "),
        "e.py": large_class("Solved").replace("self.solved_", "self.own_").replace("About", "On"),
    }
    licensed_store(tmp_path, {"one": files})
    cut(exclude_benchmarks=["bench.json"])
    assert rows_of("v1", "SELECT file_path, reason, matched_id FROM dropped") == [
        ("a.py", "contaminated", "stdlib:string.Formatter"),
        ("d.py", "contaminated", "bench.json:B_1.Solved"),
    ]
    bare_cli("bench", "import", "bench.json")
    cut("v2")
    assert dropped_of("v2")["Solved"] == ("contaminated", "bench:B_1.Solved")


def test_every_solution_of_classeval_is_recognised(tmp_path):
    path = reference_file("classeval/ClassEval_data.json")
    files = {f"p{n}.py": one["solution_code"] for n, one in enumerate(json.loads(path.read_text()))}
    licensed_store(tmp_path, {"copied": files, "own": large_class("Own")})
    assert cut(exclude_benchmarks=[path])["dropped"]["contaminated"] >= len(files)
    assert kept() == ["Own"]


def test_duplicate_and_near_duplicate(tmp_path):
    def exception(name):
        return (
            f"class {name}(Exception):\n    def __init__(self, x):\n        super().__init__(x)\n"
        )

    original = large_class("Same")
    relaid = original.replace("    ", "\t").replace(" = value", "=(value)  # why").replace('"', "'")
    # Each has 43 distinct tokens. With 3 replaced that is 40 / 46 = 0.87, and with 4, 0.83.
    near, far = large_class("Near"), large_class("Far")
    files = {
        "same.py": original + relaid,
        "near.py": near
        + near.replace("near_10", "a").replace("near_11", "b").replace("near_12", "c"),
        "far.py": far
        + far.replace("far_10", "a")
        .replace("far_11", "b")
        .replace("far_12", "c")
        .replace("far_13", "d"),
        "errors.py": exception("Closed") + exception("Expired"),
        "told.py": "".join(f'class Full(Exception):\n    "{why}"\n' for why in ("No room", "Fed")),
    }
    licensed_store(tmp_path, {"one": files})
    summary = cut()
    matches = """
        SELECT c.name, d.reason, round(d.similarity, 2)
        FROM dropped AS d LEFT JOIN classes AS c ON c.class_id = d.matched_id ORDER BY ALL
    """
    assert rows_of("v1", matches) == [("Near", "near_duplicate", 0.87), ("Same", "duplicate", 1)]
    assert summary["classes"] == summary["chosen"] - 2 == 8


@pytest.mark.slow
def test_the_earliest_copy_survives_and_a_copy_is_never_new(cli, tmp_path):
    old, young, closed = (Repository(tmp_path / "r" / name) for name in ("z", "a", "closed"))
    old.commit({**MIT, "m.py": large_class("Old")}, "2020-01-01")
    closed.commit({"m.py": large_class("Closed")}, "2020-01-01")
    young.commit(MIT, "2020-01-01")
    copies = large_class("Old").replace("old_7 ", "x ") + large_class("Closed")
    young.commit({"m.py": copies + large_class("New")}, "2024-01-01")
    cli("build", old, closed)
    cli("build", young, "--updated-after", "2022-01-01")

    cut("all", gate=True)
    dates = (
        "SELECT name, repository_name, year(first_seen_at), written_after FROM classes ORDER BY 1"
    )
    assert rows_of("all", dates) == [
        ("Closed", "local:r/a", 2020, None),
        ("New", "local:r/a", 2024, datetime(2024, 1, 1)),
        ("Old", "local:r/z", 2020, None),
    ]
    summary = cut("new", written_after="2022-01-01")
    assert (summary["chosen"], kept("new")) == (3, ["New"])
    assert dropped_of("new") == {
        "Closed": ("duplicate", "Closed"),
        "Old": ("near_duplicate", "Old"),
    }


def test_where_chooses_the_classes(v1):
    summary = cut("full", where="doc_tier = 'full' AND repository_name LIKE '%r1'")
    assert (summary["chosen"], kept("full")) == (1, ["C1x0"])
    with pytest.raises(UsageError, match="--where: .*colour"):
        cut("wrong", where="colour = 1")
    with pytest.raises(ClassmillError, match="No class .* is chosen"):
        cut("empty", where="false")
