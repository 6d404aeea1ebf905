import pytest

from classmill import extract_classes

CODE = '''\
class A(Base):
    """Doc."""
    def f(self, x: int = 1, *, k=None):
        for i, j in x:
            if i < j and not k: self.n += f"{i!r:>3}"
        return A(x[1:], key=lambda v: {v: 2.0})
'''


def fingerprint(code):
    return extract_classes(code)[0]["fingerprint"]


def test_fingerprints_are_pinned():
    """Stores date their classes by these. If this fails, every stored class would look new."""
    assert fingerprint(CODE) == "89c58ba2d00f1436aa4573667c9cfd0f"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("A(", "Renamed("),
        ("Doc.", "Other."),
        ("    ", "\t"),
        ("k: ", "k:  # why\n                "),
    ],
)
def test_what_does_not_make_a_class_new(old, new):
    assert fingerprint(CODE.replace(old, new)) == fingerprint(CODE)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        *(("i < j", "j < i"), ("and", "or"), ("+=", "-="), ("2.0", "2"), ("= 1", "= True")),
        *(("[1:]", "[:1]"), ("!r", "!s"), ("        return", "            return"), ("Base", "B")),
        *(("*, ", ""), ("def f", "def g"), ("def", "async def"), ("key=", "")),
    ],
)
def test_what_does(old, new):
    assert fingerprint(CODE.replace(old, new)) != fingerprint(CODE)
