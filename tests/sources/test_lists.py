import pytest

from classmill.core.errors import UsageError
from classmill.sources.lists import Entry, read_list, write_list


def sources(tmp_path, name, data, column=None):
    (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return [entry.source for entry in read_list(tmp_path / name, column)]


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("l.txt", "# Mine\n\n a/b  # why\npypi:c\n"),
        ("l.txt", "\ufeffa/b\r\npypi:c"),
        ("l.txt", "a/b\rpypi:c".encode("utf-16")),
        ("l.csv", "source\na/b\npypi:c\n"),
        ("l.csv", "a/b\npypi:c\n"),
        ("l.csv", "Our list\n\nStars;Repo URL;name\n1,5;a/b;b\n;;\n2;pypi:c;c\n"),
        ("l.csv", 'note,which\n"x, y",a/b\n"two\nlines",pypi:c\n'),
        ("l.txt", "name\tsource\nb\ta/b\nc\tpypi:c\n"),
        ("l.csv", "sep=;\nsource;née\na/b;é\npypi:c;\n".encode("cp1252")),
    ],
)
def test_lists_as_people_save_them(tmp_path, name, data):
    assert sources(tmp_path, name, data) == ["a/b", "pypi:c"]


def test_an_ambiguous_table_asks_for_the_column(tmp_path):
    data = "fork,parent\na/b,c/d\n"
    with pytest.raises(UsageError, match="--column"):
        sources(tmp_path, "l.csv", data)
    assert sources(tmp_path, "l.csv", data, "Parent") == ["c/d"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("\n", "lists no source"),
        (b"PK\3\4\0\0", "not a text file"),
        ('source\n"a/b\nc/d\n', "never closed"),
    ],
)
def test_an_unusable_list_is_named(tmp_path, data, cause):
    with pytest.raises(UsageError, match=cause):
        sources(tmp_path, "l.csv", data)


def test_discovered_metadata_survives_the_list(tmp_path):
    metadata = {"github_id": 2**40, "topics": ["a", "b"], "min_comment_ratio": 0.02, "stars": 0}
    entries = [Entry("a/b", metadata | {"created_at": "2024-01-02T03:04:05"})]
    (tmp_path / "l.csv").write_text(write_list(entries))
    assert read_list(tmp_path / "l.csv") == entries
