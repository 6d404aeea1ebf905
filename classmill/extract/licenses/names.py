"""The licences that a sentence names, however it spells them."""

import re

from classmill.extract.licenses import RESTRICTED, UNKNOWN
from classmill.extract.licenses.expressions import canonical

_GNU = re.compile(
    r"(?:\b(?:version|v) ?([123])(\.1)?(?:\.0)?\b[^.;]{0,40}? of the (?:gnu )?)?"
    r"\b(affero|lesser|library|[al]?)(?: gnu)?[ -]?"
    r"(?:gpl|general public licen[sc]e|(?<=gnu )public licen[sc]e)"
    r"(?![a-uw-z])(?:(?:(?!gpl|general p)\D){0,70}?(?<![\d.])([123])(\.1)?(?!\d))?",
    re.ASCII,
)
_NAMES = {
    r"\bmit(?:/x11)?\b(?!-0|\.edu|-cmu)|\bexpat\b": "MIT",
    r"\bapache\D{0,30}2\b|\basl ?2": "Apache-2.0",
    r"\b(?:new|modified|revised|(?:3|three)[- ]clause)\W{1,3}bsd": "BSD-3-Clause",
    r"\bbsd\W{0,2}(?:3|three)\b": "BSD-3-Clause",
    r"\b(?:simplified|(?:2|two)[- ]clause)\W{1,3}bsd": "BSD-2-Clause",
    r"\bbsd\W{0,2}(?:2|two)\b|freebsd lic": "BSD-2-Clause",
    r"\biscl?\b|with or without fee is hereby granted, provided that the above": "ISC",
    r"\bpsfl?\b|python software foundation lic|\bpython licen": "PSF-2.0",
    r"same (?:terms|licen[sc]e) as python": "PSF-2.0",
    r"\bunlicense\b": "Unlicense",
    r"\bcc0\b": "CC0-1.0",
    r"\b(?:mozilla public licen[sc]e|mpl)\D{0,15}2\b": "MPL-2.0",
    r"\b(?:eclipse public licen[sc]e|epl)\D{0,15}2\b": "EPL-2.0",
    r"\b(?:zope public licen[sc]e|zpl)\D{0,15}2\.1\b": "ZPL-2.1",
    r"\bproprietary\b(?! (?!licen|software|code|and)\w)": RESTRICTED,
}
_OTHER_COPYLEFT = re.compile(
    r"\b(?:(?:mpl|epl|cddl|osl)(?=\W{0,2}v?\d|/| lic)|(?<=under the )(?:mpl|epl|cddl)"
    r"|eupl|cecill|sspl|busl|polyform|copyleft"
    r"|cc[- ]by|creative ?commons(?!.{0,30}(?:zero|cc0))|share-?alike"
    r"|(?:mozilla|eclipse|union|server side|common) public|business source|elastic licen[sc]e)\b"
)
_DENIED = re.compile(
    r"\b(?:not|unlike|rather than|instead of|no longer|compatible with|non-?)"
    r"(?: licen[sc]ed)?(?: under)?(?: the| an?)? ?(?:gnu )?[al]?gpl\S*"
    r"|\b[al]?gpl\S*[- ](?:in)?compat"
)


def is_copyleft(sentence: str) -> bool:
    sentence = _DENIED.sub("", sentence)
    return bool(_GNU.search(sentence) or _OTHER_COPYLEFT.search(sentence))


def named_in(sentence: str) -> set[str]:
    """The licences that a lower-case sentence names. An unlisted share-alike one is unknown."""
    sentence = _DENIED.sub("", sentence)
    found = {name for pattern, name in _NAMES.items() if re.search(pattern, sentence)}
    found.update(_gnu_name(one, sentence) for one in _GNU.finditer(sentence))
    for family in ("BSD", "Apache"):
        is_named = re.search(rf"\b{family.lower()}\b(?! software foundation)", sentence)
        if is_named and not any(name.startswith(family) for name in found):
            found.add(family)
    others = {one[:3] for one in _OTHER_COPYLEFT.findall(sentence)}
    others -= {"mpl", "moz"} if "MPL-2.0" in found else set()
    others -= {"epl", "ecl"} if "EPL-2.0" in found else set()
    others -= {"cop"} if _GNU.search(sentence) else set()
    return found | ({UNKNOWN} if others else set())


def _gnu_name(found: re.Match[str], sentence: str) -> str:
    family = {"a": "AGPL", "l": "LGPL", "": "GPL"}[found[3][:1]]
    major, minor = found.group(1, 2) if found[1] else found.group(4, 5)
    if not major:
        return family
    later = "+" if re.search(r"later|newer|higher|\d\+|>=", sentence) else ""
    return canonical(f"{family}-{major}{minor or '.0'}{later}") or UNKNOWN


def with_gnu_versions(names: set[str]) -> set[str]:
    """The names, with a GNU licence that nowhere has a version taken to allow any."""
    earliest = {"AGPL": "AGPL-3.0", "LGPL": "LGPL-2.0", "GPL": "GPL-1.0"}
    rest = names - earliest.keys()
    if any("GPL-" in name for name in rest):
        # The notice of a lesser licence names the plain one too.
        open_ones = {n for n in names - {"GPL"} if not any(one.startswith(n) for one in rest)}
        names = rest | open_ones
    return {f"{earliest[name]}-or-later" if name in earliest else name for name in names}
