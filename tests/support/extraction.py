"""Extract a repository that is given as text, in this process."""

from textwrap import dedent

from classmill import extract_classes
from classmill.extract.file import extract_file
from classmill.extract.measure import measure


def measure_files(files):
    as_bytes = {p: c if isinstance(c, bytes) else dedent(c).encode() for p, c in files.items()}
    return measure("owner/name", [extract_file(path, data) for path, data in as_bytes.items()])


def classes_of(files):
    """By bare name. One text stands for a repository with one file."""
    files = {"m.py": files} if isinstance(files, str) else files
    return {row["name"]: row for row in measure_files(files).classes}


def only_class(code):
    [row] = extract_classes(dedent(code))
    return row


def module_of(row):
    return row["context"] + row["human_written_code"] + row["context_after"]


def picked(row, expected):
    return {name: row[name] for name in expected}
