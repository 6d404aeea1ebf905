from textwrap import dedent

import pytest

from classmill import extract_classes
from tests.support.extraction import classes_of, only_class


def test_what_a_skeleton_keeps():
    row = only_class('''\
        @register  # why
        class A(Base):
            """Doc."""
            # A comment.
            limit: int = 3

            @property
            def size(self):
                """The size."""
                def inner():
                    """Not a unit."""
                return inner

            @size.setter
            def size(self, value): self._size = value

            @overload
            async def f(self, x: int = {1: 2},  # why
                        y=lambda a: a) -> "A":
                ...
        ''')
    assert row["class_skeleton"] == dedent('''\
        @register
        class A(Base):
            """Doc."""
            limit: int = 3

            @property
            def size(self):
                """The size."""
                pass

            @size.setter
            def size(self, value):
                pass

            @overload
            async def f(self, x: int = {1: 2},
                        y=lambda a: a) -> "A":
                pass''')
    assert row["human_written_code"].startswith("@register  # why\nclass A")
    assert (row["start_line"], row["total_program_units"], row["total_doc_str"]) == (2, 4, 2)


@pytest.mark.parametrize(
    ("code", "tier"),
    [
        ("class A: 'Doc.'", "full"),
        ("class A:\n 'Doc.'\n class B: pass", "partial"),
        ("class A:\n def f(self): 'Doc.'", "partial"),
        ("class A:\n b'bytes'\n def f(self): f'formatted'", "none"),
        ("class A:\n x = 1\n 'too late'", "none"),
    ],
)
def test_tiers(code, tier):
    assert extract_classes(code)[0]["doc_tier"] == tier


def test_columns_count_bytes():
    row = only_class('x = "é"\nclass A: x = "é"; y = "ü"  # ö')
    assert row["human_written_code"] == 'class A: x = "é"; y = "ü"  # ö'
    assert row["class_skeleton"] == 'class A: x = "é"; y = "ü"'


def test_a_nested_class_moves_left_with_its_strings_intact():
    code = 'class A:\n    class B:\n        """One\nat column 0\n      at 6\n"""\n        x = 1\n'
    outer, inner = extract_classes(code)
    assert (
        inner["human_written_code"]
        == 'class B:\n    """One\nat column 0\n      at 6\n"""\n    x = 1'
    )
    assert (inner["parent_class_id"], inner["is_top_level"]) == (outer["class_id"], False)
    assert inner["class_name"] == "module.A.B"


def test_two_classes_of_one_name_are_two_rows():
    rows = extract_classes("if x:\n    class A: pass\nelse:\n    class A: pass\n")
    assert len({row["class_id"] for row in rows}) == 2
    assert all(row["is_top_level"] for row in rows)


def test_class_names_start_at_the_outermost_package():
    files = {"src/pkg/__init__.py": "class A: pass", "src/pkg/m.py": "def f():\n class B: pass"}
    assert [row["class_name"] for row in classes_of(files).values()] == ["pkg.A", "pkg.m.f.B"]
