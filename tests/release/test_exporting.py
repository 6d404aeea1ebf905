import json
import re
from pathlib import Path

import polars as pl
import pytest

from classmill.release.published import read_published
from tests.support.releases import cut, large_class, licensed_store, rows_of

FIRST_COLUMNS = (
    "id repository_name file_path class_name human_written_code class_skeleton total_program_units "
    "total_doc_str AvgCountLine AvgCountLineBlank AvgCountLineCode AvgCountLineComment "
    "AvgCyclomatic CommentToCodeRatio"
).split()


@pytest.fixture
def exported(cli, v1):
    cli("export", "v1", "--as", "openclassgen", "--out", "out.csv")
    return pl.read_csv("out.csv")


def test_openclassgen_has_the_papers_columns(exported):
    assert (exported.width, exported.columns[:14]) == (35, FIRST_COLUMNS)
    assert exported.columns[14:] == sorted(exported.columns[14:])
    assert exported["id"].to_list() == list(range(12))
    assert "local_code_r0/m.py" in exported["file_path"]


def test_sft_asks_with_context_and_skeleton_and_answers_with_the_class(cli, tmp_path):
    code = large_class("Fenced").replace("Run Fenced.", "Use {it} as ```python```.")
    code += "        return LIMIT\n"
    licensed_store(tmp_path, {"one": "LIMIT = 3\nUNUSED = 4\n" + code, "two": large_class("Two")})
    counts = cut()["splits"]
    cli("export", "v1", "--as", "sft", "--out", "sft")
    lines = {split: Path(f"sft/{split}.jsonl").read_text().splitlines() for split in counts}
    assert {split: len(own) for split, own in lines.items()} == counts
    [line] = [line for own in lines.values() for line in own if "Fenced" in line]
    user, assistant = json.loads(line)["messages"]
    assert (user["role"], assistant["role"]) == ("user", "assistant")
    [(skeleton,)] = rows_of("v1", "SELECT class_skeleton FROM classes WHERE name = 'Fenced'")
    assert "LIMIT = 3" in user["content"] and skeleton in user["content"]
    assert not re.search("UNUSED|fenced_1", user["content"])
    assert assistant["content"] == f"````python\n{code}````"


def test_an_import_is_marked_flags_bad_skeletons_and_lists_its_repositories(cli, exported):
    rows = exported.with_columns(
        repository_name=pl.format("owner/r{}", pl.col("id") % 2),
        file_path=pl.format("owner_r{}/m.py", pl.col("id") % 2),
        class_skeleton=pl.when(id=3).then(pl.lit("class A:\ndef f(")).otherwise("class_skeleton"),
    )
    rows.write_ndjson("paper.jsonl")
    assert cli.json("import", "openclassgen", "paper.jsonl")["unparsed_skeletons"] == 1
    assert rows_of("openclassgen", "SELECT id FROM classes WHERE NOT skeleton_parses") == [(3,)]
    marks = "SELECT DISTINCT metrics_source, file_path FROM classes"
    assert rows_of("openclassgen", marks) == [("published", "m.py")]
    assert Path("openclassgen-repositories.txt").read_text() == "owner/r0\nowner/r1\n"
    assert cli.json("diff", "openclassgen", "v1")["added"] == 12


@pytest.mark.parametrize("end", ["\r", "\r\n"])
def test_line_ends_and_padded_names_change_nothing(exported, end):
    padded = exported.with_columns(repository_name=" " + pl.col("repository_name"))
    Path("saved.csv").write_text(padded.write_csv().replace("\n", end), newline="")
    assert read_published(Path("saved.csv")).equals(read_published(Path("out.csv")))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.drop("MaxNesting"), "lacks OpenClassGen's columns MaxNesting"),
        (lambda rows: rows.with_columns(CountLine=1.5), "row 1: CountLine is '1.5'"),
        (lambda rows: rows.clear(), "holds no class"),
    ],
)
def test_a_wrong_file_is_refused_and_leaves_nothing(cli, exported, change, message):
    change(exported).write_csv("wrong.csv")
    assert message in cli("import", "openclassgen", "wrong.csv", status=2).err
    assert [path.name for path in Path("classmill-data/releases").iterdir()] == ["v1"]
    assert not list(Path().glob("*repositories*"))
