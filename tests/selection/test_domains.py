import re
from pathlib import Path

import duckdb
import pytest

from classmill.discovery.domains import DOMAINS
from classmill.selection import domains
from classmill.selection.domains import domain_of, domains_of


def row(class_name, docstring=""):
    name = class_name.rpartition(".")[2]
    return {
        "class_id": class_name,
        "repository_name": "zork",
        "class_name": class_name,
        "name": name,
        "human_written_code": f'class {name}:\n    """{docstring}"""\n',
    }


@pytest.mark.parametrize(
    ("class_name", "docstring", "domain"),
    [
        ("m.Zork", "Blah.", None),
        ("m.Zork", "Encrypting and signing.", "security"),
        ("m.Zork", "Taxed currencies.", "finance"),
        ("m.HTTP2Zork", "", "network"),
        ("m.X12Zork", "", "business"),
        ("tinychess.Zork", "A board.", "games"),
        ("m.Core", "Not a form of a listed word.", None),
        ("m.Zork", "See https://example.org/blah.", None),
    ],
)
def test_a_class_gets_the_domain_of_its_words(class_name, docstring, domain):
    assert domain_of(row(class_name, docstring), {}) == domain


def test_the_repository_settles_a_vague_class_but_not_a_plain_one():
    rows = [
        row("m.Zork"),
        row("m.One", "A chess game of two players."),
        row("m.Two", "The player's opponent, with a pawn for a checkmate puzzle."),
        row("m.Cipher", "Encrypts and decrypts with AES and a nonce."),
    ]
    connection = duckdb.connect()
    connection.execute("CREATE TABLE classes AS SELECT unnest(?, recursive := true)", [rows])
    connection.execute("""
        CREATE TABLE repositories AS
        SELECT 'zork' AS repository_name, NULL::VARCHAR[] AS topics, NULL::VARCHAR AS domain
    """)
    assert list(domains_of(connection, rows).values()) == ["games", "games", "games", "security"]
    assert domains_of(connection, []) == {}


def test_every_domain_has_its_words_and_its_hints():
    text = Path(domains.__file__).with_name("domain_words.txt").read_text("utf-8")
    headings = re.findall(r"^\[(.*)\]$", text, re.MULTILINE)
    assert headings == [heading for name in DOMAINS for heading in (name, f"{name} hints")]
