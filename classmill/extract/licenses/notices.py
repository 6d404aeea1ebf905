"""Read short notices, such as "Released under the MIT licence", which no template describes.

A sentence that states terms is understood, or points to a licence file, or else is unknown.
"""

import re
from collections.abc import Iterator

from classmill.extract.licenses import RESTRICTED, UNKNOWN
from classmill.extract.licenses.expressions import canonical
from classmill.extract.licenses.names import is_copyleft, named_in

_LONGEST_SENTENCE = 1_500
_TAG = re.compile(r"spdx[- ]licen[sc]e[- ]identifier *:[ \t]*(.*)", re.I)
_SENTENCE_END = re.compile(
    r"(?<!\bv)(?<!\bver)(?<!\binc)(?<!\bltd)(?<!\b\w)\.\s+(?!\d)|\n\W*\n"
    r"|\n(?=\W*(?:\w[\w -]{0,20}:\s|copyright\b|\(c\)|\u00a9))"
)
_HEADING = re.compile(r"^\W*(licen[sc](?:e|ing))\W*\n\W*(?=\w)", re.M)
# A notice says that this code is under a licence. Code about licences only names them.
_LABEL = re.compile(r"(?:^\W*licen[sc]e\b|(?<![\w'])licen[sc]e(?:s|d)? ?[:=]+) *(?P<name>.*)")
_UNDER = re.compile(
    r"\b(?:(?P<is_sure>licen[sc]ed|released|(?:re)?distribut(?:ed|able))|\w+)(?: \w+){0,4}? "
    r"(?:under|subject to|governed by|according to|in accordance with|pursuant to|covered by"
    r"|by the terms of) (?P<name>.*)"
)
_LICENSE = re.compile(r"\blicen[sc](?:es?|ed|ing)\b|\beula\b")
_NOUN = re.compile(r"\blicen[sc]es?\b|\beula\b")
_ABOUT_CODE = re.compile(
    r"\b(?:code|software|programs?|sources?|librar(?:y|ies)|files?|scripts?|modules?|works?"
    r"|packages?|projects?|it|this)\b"
)
_TITLE = re.compile(
    r"\W*(?:[\w.-]+ ){1,6}(?:public licen[sc]e"
    r"|licen[sc]e(?:,? v(?:ersion )?\d| agreement))\b.{0,30}"
)
_GRANT = re.compile(
    r"permission (?:is (?:hereby )?granted|to (?:use|copy))|redistribution and use|is free software"
    r"|\b(?:code|software|program|file|module|library) (?:may|can) (?:only |not )?be (?:freely )?"
    r"(?:used|copied|(?:re)?distributed)(?: for| by| only|,| and| or| without).*"
    r"\b(?:copyright|permission|notice|licen|distribut)"
)
_PUBLIC_DOMAIN = re.compile(r"(?:in|into|to) the public domain|\bpublic domain\W*$")
_POINTER = re.compile(
    r"(?:\W*\b(?:the|an?|its|this|that|our|terms|and|conditions|of|which|is|as|please|one|or|more"
    r"|project'?s?|root|top-level|accompanying|included|following|open[- ]source|contributor"
    r"|both|these|either|file|can|be|found|set|out|forth|described|specified|stated|given"
    r"|contained|in)\b)*\W*"
    r"(?:$|(?:see|same|read|refer|check|for|licen[sc](?:es?|ing)|copying|readme|below|agreements?)\b"
    r"|copyright\b|\d+$|https?:\S*/licen[sc]e(?:\.\w+)?\W*$)"
)
_NOT_CODE = re.compile(
    r"\b(?:documentation|docs|logos?|images?|icons?|fonts?|artwork)\b[^,]{0,60} (?:is|are) "
)
_NOT_TERMS = re.compile(
    r"(?:driv\w+(?:'s)?|fishing|business|user's) licen|\blicen[sc]es? (?:plate|number|key|server"
    r"|manage|check|valid|expir|type|usage|seat|count|header|text|info|classif|expression|field)"
    r"|\b(?:see|refer|found|included|accompanying|copy of|contributor|with this|distribution"
    r"|same|directory|root|details|file|above|below|following)\b|licen[sc]e\.\w|^\W*licen[sc]es?\W*$"
)
_NAMED = re.compile(r"(?:\band|\bor|&|,) (?:the )?([a-z][\w-]+) (?:public )?licen[sc]e\b")
_NO_NAME = re.compile(
    r"the|its|this|their|a|see|for|general|lesser|apache|bsd|python|other|no|full"
)
_EXCEPTED = re.compile(r"\b(?:is|are) not (?:covered by|licen[sc]ed under|subject to|under) ")
_PRICE = re.compile(
    r"\bsubscription|written consent|additional (?:condition|restriction)|commercial licen[sc]e"
    r"|must (?:\w+ )?(?:purchase|pay|buy)|\bdo not (?:re)?(?:distribute|share)|^\W*confidential\b"
)
_CODE = re.compile(r"\b(?:code|software|programs?|sources?|library|files?|scripts?|modules?)\b")
_OTHERS_CODE = re.compile(r"\b(?:other|any) (?:software|code|programs?) (?:that|which) (?:is|are)")
_COPYRIGHT = re.compile(r"copyright|\(c\)|\u00a9")
_PROHIBITION = re.compile(
    r"\b(?:(?:may|must|shall|can) ?not(?: be)?|not (?:permitted|allowed) to(?: be)?)"
    r" (?:us(?:ed?)|sell|sold|offer|train|modif|(?:re)?distribut|provid)"
    r"|\b(?:prohibited|forbidden)\b"
)
_ABOUT_NAMES = re.compile(r"endorse|trade ?mark|advertis|publicity|\bnames?\b|except in compliance")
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
    return [canonical(found.strip(" \t\r-.,;*/#>\"'")) or UNKNOWN for found in _TAG.findall(text)]


def sentences_of(text: str) -> Iterator[str]:
    """The text's sentences, in lower case and without SPDX tags."""
    for sentence in _SENTENCE_END.split(_HEADING.sub(r"\1: ", _TAG.sub("", text).lower())):
        yield " ".join(sentence.split())[:_LONGEST_SENTENCE]


def declared(value: str) -> set[str]:
    """The licences in a field that holds nothing but a licence's name."""
    value = " ".join(value.split())[:_LONGEST_SENTENCE].strip(" .\"'")
    name = re.sub(r"(?i)\b(?:the|terms of|licen[sc]e|version|v(?=\d))|[,.]( .*|$)", " ", value)
    spelled = "-".join(name.split())
    if exact := canonical(value) or canonical(spelled) or canonical(f"{spelled}.0"):
        return {exact}
    if re.search(r"(?i)\beula\b", value):
        return {UNKNOWN}
    return named_in(value := value.lower()) or (set() if _POINTER.match(value) else {UNKNOWN})


def noticed(sentence: str, is_legal: bool, is_comment: bool = False) -> set[str]:
    """The terms that a sentence states. Near a copyright (`is_legal`), a bare name counts too."""
    found = {RESTRICTED} if _RESTRICTION.search(sentence.replace(",", "")) else set()
    if is_legal and _PROHIBITION.search(sentence) and not _ABOUT_NAMES.search(sentence):
        found |= {RESTRICTED} if _CODE.search(sentence) else set()
    if is_legal and _PRICE.search(sentence) and not _ABOUT_NAMES.search(sentence):
        found.add(RESTRICTED)
    has_word, under = _LICENSE.search(sentence), _UNDER.search(sentence)
    subject = sentence[: under.start("name")] if under else ""
    if (_NOT_CODE.search(subject) and not _CODE.search(subject)) or _OTHERS_CODE.search(subject):
        return found
    names = named_in(sentence)
    if has_word and _EXCEPTED.search(sentence) and (is_legal or is_comment):
        return found | {UNKNOWN}
    if names:  # one that is known must not hide another
        others = (one for one in _NAMED.findall(sentence) if not _NO_NAME.fullmatch(one))
        names.update(*(declared(one) for one in others))
    if under and (is_legal or not under.start() or _ABOUT_CODE.search(subject)):
        is_sure = under["is_sure"] and (is_legal or is_comment or names)
        if names and (has_word or is_sure or is_copyleft(sentence)):
            return found | names
        if is_sure or (has_word and under["is_sure"]) or _NOUN.search(under["name"]):
            return found | declared(under["name"])
    label = _LABEL.search(sentence)
    if label and (
        is_legal
        or names
        or (is_comment and not _NOT_TERMS.match(sentence))
        or re.match(r"\W*licen[sc]e ?:", sentence)
    ):
        return found | (names or declared(label["name"]))
    is_short = len(sentence.split()) <= 5
    if is_copyleft(sentence) and (
        is_legal or is_comment or (is_short and (has_word or re.search(r"\d", sentence)))
    ):
        return found | names
    if has_word and names and (is_legal or is_short or "licensed" in sentence):
        return found | names
    is_title = (is_legal or is_comment) and _TITLE.fullmatch(sentence) and "see " not in sentence
    # In a file's heading, a licence that is spoken of is most likely its own.
    is_spoken_of = is_comment and _NOUN.search(sentence) and not _NOT_TERMS.search(sentence)
    is_one = is_title or is_spoken_of or _GRANT.search(sentence)
    return found | (names or {UNKNOWN} if is_one else set())


def is_public_domain(text: str) -> bool:
    """Whether the text claims the public domain, which is no licence and has no SPDX name."""
    return _PUBLIC_DOMAIN.search(" ".join(text.lower().split())) is not None


def is_legal(text: str) -> bool:
    return _COPYRIGHT.search(text.lower()) is not None
