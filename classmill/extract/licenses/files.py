"""The licence that one file states: a source file, a licence file, or a package's metadata."""

import re
import textwrap

from classmill.core.textfiles import text_of
from classmill.extract.licenses import RESTRICTED, UNKNOWN, notices, texts
from classmill.extract.licenses.expressions import all_of, canonical

_HEADER_CHARACTERS = 50_000
_WORTH_READING = ("licen", "permission", "redistribut", "gpl", "propriet", "commercial", "prohibit")
_LICENSE_VARIABLE = re.compile(r"^__license__ *=.*", re.M)
_DECLARATION = re.compile(
    r"^(?:license(?:-expression)? ?[:=]|classifier: license ::)(.*)", re.I | re.M
)


def _stated(text: str) -> set[str]:
    known = texts.licenses_in(text)
    found = set(known)
    if not any(len(texts.official_text(name)) > 3_000 for name in known):
        found |= notices.noticed(text)  # a long licence itself names others
    if gnu := {name for name in notices.noticed(text[:1500]) if "GPL-" in name}:
        # The templates for "only" and "or later" are nearly one, so the notice decides.
        found = {name for name in found if "GPL-" not in name} | gnu
    if terms := notices.restrictions(text):
        terms -= {
            term for name in known for term in notices.restrictions(texts.official_text(name))
        }
    return found | ({RESTRICTED} if terms else set())


def license_of_source(header: str, text: str) -> str | None:
    """`header` is the comments and docstring above the first statement."""
    header = header[:_HEADER_CHARACTERS]
    if "__license__" in text:
        header = "\n\n".join([header, *_LICENSE_VARIABLE.findall(text)])
    if "SPDX-License-Identifier" in header and (tags := notices.tagged(header)):
        return all_of(tags)
    # The comments alone are the same in many files, and so are matched once.
    lines = header.split("\n")
    comments = "\n".join(line.lstrip("# \t*") for line in lines if line.startswith("#"))
    rest = "\n".join(line for line in lines if not line.startswith("#"))
    blocks = [b for b in (comments, rest) if any(word in b.lower() for word in _WORTH_READING)]
    return all_of(name for block in blocks for name in _stated(block))


def license_of_file(data: bytes) -> str:
    text = text_of(data) or data.decode("latin-1")  # its words are ASCII, whatever else it holds
    text = re.sub(r"(?m)^[#>* \t]+|\*\*", "", text.replace("\r\n", "\n"))
    return all_of([*_stated(text), *notices.tagged(text[:200])]) or UNKNOWN


def license_of_metadata(data: bytes) -> str:
    """PKG-INFO, METADATA, pyproject.toml or setup.cfg."""
    text = data.decode(errors="replace")
    if text.startswith("Metadata-Version"):
        text = text.replace("\r\n", "\n").partition("\n\n")[0]  # the README follows
    found = set()
    for value in _DECLARATION.findall(text):
        value = textwrap.shorten(re.sub(r"""["'{}]|text *=""", "", value), 300)  # noqa: PLW2901
        found |= {exact} if (exact := canonical(value)) else notices.noticed(f"License: {value}")
    return all_of(found) or UNKNOWN
