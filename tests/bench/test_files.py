import json
from pathlib import Path

import pytest

from classmill.bench.files import read_benchmark
from classmill.errors import UsageError

PROBLEM = {"task_id": "P_0", "class_name": "A", "solution_code": "class A: ..."}


def read(text):
    Path("bench.json").write_text(text)
    return read_benchmark(Path("bench.json"))


def test_a_list_and_json_lines_are_read_alike():
    assert read(json.dumps([PROBLEM] * 2, indent=1)) == read(f"{json.dumps(PROBLEM)}\n\n" * 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no problem"),
        ("[{", "not a JSON list"),
        (json.dumps([PROBLEM, {"task_id": "P_1"}]), "problem 2: class_name is missing"),
    ],
)
def test_a_wrong_file_is_named(text, message):
    with pytest.raises(UsageError, match=f"bench.json.*{message}"):
        read(text)
