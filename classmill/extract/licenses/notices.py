"""Read short notices, such as "Released under the MIT licence", which no template describes."""

import re

from classmill.extract.licenses import RESTRICTED, UNKNOWN
from classmill.extract.licenses.expressions import canonical

_TAG = re.compile(r"SPDX-License-Identifier:[ \t]*([\w.+() -]*)")
# A notice says that this code is under a licence. Code about licences only names them.
_NOTICE = re.compile(
    r"(?:(?:licen[sc]ed|released|distributed|published|available|provided|covered|it)"
    r" (?:to you |here )?(?:under|by the terms)|subject to the terms of|governed by"
    r"|\blicen[sc]e_* ?(?::+|=))(?=(.{0,260}))",
    re.I,
)
_SENTENCE_END = re.compile(r"(?<!\bv)(?<!\bver)\. (?!\d)")
_NOT_CODE = re.compile(r"\b(?:documentation|docs|logos?|images?|icons?|fonts?|artwork)\b")
_CODE = re.compile(r"\b(?:code|software|programs?|sources?|library|files?|scripts?|modules?)\b")
_OTHERS_CODE = re.compile(
    r"\b(?:other|any) (?:software|code|programs?) (?:that|which) (?:is|are) $"
)
_GNU = re.compile(
    r"\b(affero|lesser|library|[al]?)(?: gnu)? ?(?:gpl|general public licen[sc]e)(?![- ]compat)"
    r"(?:\D{0,70}?(?<![\d.])([123])(\.1)?(?!\d))?"
)
_NAMES = {
    r"\bmit(?:/x11)?\b(?!-0)|\bexpat\b": "MIT",
    r"\bapache\D{0,30}2\b": "Apache-2.0",
    r"\b(?:new|modified|revised|(?:3|three)[- ]clause) bsd|\bbsd\W{1,2}3\b": "BSD-3-Clause",
    r"\b(?:simplified|(?:2|two)[- ]clause) bsd|\bbsd\W{1,2}2\b": "BSD-2-Clause",
    r"\bisc\b": "ISC",
    r"\b(?:mozilla public licen[sc]e|mpl)\D{0,15}2\b": "MPL-2.0",
    r"\b(?:eclipse public licen[sc]e|epl)\D{0,15}2\b": "EPL-2.0",
    r"\bproprietary\b": RESTRICTED,
}
_OTHER_COPYLEFT = re.compile(
    r"\b(?:mpl|epl|eupl|cddl|cecill|sspl|busl|cc[- ]by|creative commons attribution"
    r"|(?:mozilla|eclipse|union|server side) public|business source|elastic licen[sc]e)"
)
_RESTRICTION = re.compile(
    r"commons clause|non-?commercial (?:\w+ ){0,3}?(?:use|purposes?|research|licen[sc]e)"
    r"|(?:not|never) (?:be used )?for (?:any )?commercial"
    r"|commercial use (?:\w+ ){0,4}?(?:prohibited|not )"
    r"|(?:research|academic|educational|evaluation|personal) (?:\w+ ){0,2}?(?:use|purposes?) only"
    r"|proprietary and confidential|confidential and proprietary|by-nc|\bnoncommercial \d"
    r"|unauthori[sz]ed (?:\w+,? ){1,12}?(?:is|are) (?:strictly )?prohibited"
    r"|may not be (?:copied|redistributed|reproduced)"
)


def tagged(text: str) -> list[str]:
    return [canonical(found.strip(" -")) or UNKNOWN for found in _TAG.findall(text)]


def restrictions(text: str) -> set[str]:
    return set(_RESTRICTION.findall(" ".join(text.lower().replace(",", " ").split())))


def noticed(text: str) -> set[str]:
    found: set[str] = set()
    text = " ".join(text.lower().split())
    for notice in _NOTICE.finditer(text):
        subject = _SENTENCE_END.split(text[max(notice.start() - 150, 0) : notice.start()])[-1]
        is_about_media = _NOT_CODE.search(subject) and not _CODE.search(subject)
        if is_about_media or _OTHERS_CODE.search(subject):
            continue
        sentence = _SENTENCE_END.split(notice[1])[0]
        found.update(name for pattern, name in _NAMES.items() if re.search(pattern, sentence))
        if gnu := _GNU.search(sentence):
            found.add(_gnu_name(gnu, sentence))
        if _OTHER_COPYLEFT.search(sentence) and found.isdisjoint(("MPL-2.0", "EPL-2.0")):
            found.add(UNKNOWN)
    return found


def _gnu_name(found: re.Match[str], sentence: str) -> str:
    family = {"a": "AGPL", "l": "LGPL", "": "GPL"}[found[1][:1]]
    # By their own terms, a notice without a version allows any.
    version = found[2] or {"AGPL": "3", "LGPL": "2", "GPL": "1"}[family]
    is_open = not found[2] or re.search(r"later|newer|\d\+", sentence)
    return canonical(f"{family}-{version}{found[3] or '.0'}{'+' if is_open else ''}") or UNKNOWN
