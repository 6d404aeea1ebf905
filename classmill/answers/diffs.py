"""Apply a unified diff in memory, however awkward its form, and never by a guess."""

import codecs
import posixpath
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise, takewhile
from typing import NamedTuple

# These keep the time linear in the diff's length.
_MOST_PLACES, _MOST_FOLDERS, _MOST_BYTES = 200, 16, 2**26
_BOM, _COLOUR = "\ufeff", r"\x1b\[[\d;]*m"
_RANGES = re.compile(r"@@ *-(\d{1,9})(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))?")
_GIT_FIELD = re.compile(r"(?m)^(new \w+|deleted|index|GIT|(?:rename|copy) \w+) (.*)")
_CHANGE = re.compile(r"[-+](?! \S|-+( |$))")  # not a bullet, a rule or a mail's signature
_LATIN = re.compile(rb"(.*\n)?[ \t]*#.*coding[:=] *(latin.?1|iso.?8859.1)\b", re.IGNORECASE)
_RAW_BYTES = {0xDC00 + byte: byte for byte in range(128, 256)} | {ord(_BOM): None}
_MODES = "new file", "new mode", "index"
_MOVES = "rename from", "copy from", "rename to", "copy to"
_ROOT = re.compile("/(testbed|app|workspace|repo)/")
_NO_ROOT = re.compile(r"^/(etc|dev|proc|sys)/|(^|/)(\.\.|site-packages|tests?)/")


class Applied(NamedTuple):
    files: dict[str, bytes | None]  # the new content, or None for a file that is deleted
    links: list[str]  # paths that become symbolic links or submodules
    faults: dict[str, str]  # why that file's part cannot apply


class _Hunk(NamedTuple):
    line: int | None
    body: list[str]  # empty if it is damaged


@dataclass
class _Part:
    old: str = ""
    new: str = ""
    header: dict[str, str] = field(default_factory=dict)  # in git's words, whoever made the diff
    hunks: list[_Hunk] = field(default_factory=list)


def apply_diff(diff: str, before: Mapping[str, bytes]) -> Applied:
    """What the diff makes of that workspace. A path with a fault is not among the files."""
    files, links, faults = Applied({}, [], {})
    known, redone = set(before), 0
    parts = [part for part in _parts(diff) if part.new]
    is_series = diff.count("\nSubject: ") > 1
    for part, (source, path) in zip(parts, _paths(parts, known), strict=True):
        is_copy = "copy to" in part.header
        if any(re.search(r"\b1[26]0000$", part.header.get(key, "")) for key in _MODES):
            links.append(path)
            continue
        try:
            if source in faults:
                raise ValueError(faults[source])
            # Within one commit, git copies a file as it was before.
            is_changed = source in files and (is_series or not is_copy or source not in known)
            data = files[source] if is_changed else before[source] if source in known else None
            if (is_changed or is_copy) and (redone := redone + len(data or b"")) > _MOST_BYTES:
                raise ValueError("the diff changes it too many times")
            if source != path and files.get(path, path in known):
                raise ValueError("it would replace a file that exists")
            if part.hunks or part.header.keys() != {"new mode"}:
                files[path] = _content(part, data)
            if source != path and not is_copy:
                files[source] = None
        except ValueError as error:
            for name in [path] if is_copy else [path, source]:
                faults.setdefault(name, str(error))
    return Applied({k: v for k, v in files.items() if k not in faults}, links, faults)


def _parts(diff: str) -> list[_Part]:
    if re.search(rf"(?m)^{_COLOUR}(@@|diff )", diff):
        diff = re.sub(_COLOUR, "", diff)
    if re.search(r"(?m)^(@@|diff ).*\r$", diff):
        diff = diff.replace("\r\n", "\n")
    chunks = re.split(r"(?m)^(?=@@|diff -|Binary files )", "\n" + diff.removeprefix(_BOM))
    parts = [_Part()]
    for chunk, following in pairwise([*chunks, ""]):
        lines, part = chunk.removesuffix("\n").split("\n"), parts[-1]
        names = lines[-2:] if following.startswith("@@") else []
        has_names = [line[:4] for line in names] == ["--- ", "+++ "]
        if chunk.startswith("diff --git "):
            words = lines[0].split(" ")[2:]
            old, new = (" ".join(w) for w in (words[: len(words) // 2], words[len(words) // 2 :]))
            header = dict(_GIT_FIELD.findall(chunk.partition("\n\n")[0]))
            parts.append(_Part(_name(old), _name(new), header))
        elif binary := re.fullmatch("Binary files (.{1,999}?) and (.{1,999}) differ", lines[0]):
            if part.hunks or "index" not in part.header:
                parts.append(_Part(_name(binary[1]), _name(binary[2])))
            parts[-1].header["GIT"] = "binary patch"
        elif chunk.startswith("@@"):
            ranges = _RANGES.match(chunk)
            counts = ranges and (int(ranges[2] or 1), int(ranges[3] or 1))
            if has_names:
                # They may be the hunk's own lines, if it turns `-- x` into `++ x`.
                counted = tuple(sum(x[:1] in marks for x in lines[1:]) for marks in (" -", " +"))
                signs = counted == counts, "index" in part.header, not re.search("[./]", names[0])
                has_names = sum(signs) < 2
            is_last = has_names or not names or "\n```" in chunk
            body = _body(lines[1 : -2 if has_names else None], counts, is_last)
            has_place = ranges and (ranges[2] == "0" or any(x[:1] in " -" for x in body))
            part.hunks.append(_Hunk(int(ranges[1]) if ranges and has_place else None, body))
        if has_names:
            if not chunk.startswith("diff --git ") or "\n\n" in chunk:
                parts.append(_Part())
            _take_names(parts[-1], names, following.partition("\n")[0])
    return parts


def _take_names(part: _Part, lines: list[str], ranges: str) -> None:
    old, new = (_name(line[4:]) for line in lines)
    for line, word, empty in zip(lines, ("new file", "deleted"), ("-0,0 ", "+0,0 "), strict=True):
        is_epoch = empty in ranges and re.search(r"\s(1970-01-01|1969-12-31) ", line)
        if is_epoch or _name(line[4:]) == "/dev/null":
            part.header.setdefault(word, "")
    part.old = (part.old or new) if old == "/dev/null" else old
    part.new = (part.new or old) if new == "/dev/null" else new


def _name(text: str) -> str:
    name = re.split(r"\t| \d{4}-\d\d-\d\d \d\d:", text)[0].strip().removeprefix("./")
    if re.fullmatch(r'"([^\\"]|\\[0-3][0-7]{2}|\\[abfnrtv"\\])*"', name):
        raw = codecs.decode(name[1:-1].encode(errors="replace"), "unicode_escape")
        return raw.encode("latin-1").decode(errors="surrogateescape")
    return name


def _body(lines: list[str], counts: tuple[int, int] | None, is_last: bool) -> list[str]:
    """A hunk's lines with their ends. The counts serve only to tell them from prose."""
    body: list[str] = []
    old = new = 0
    for at, line in enumerate([*lines, "end"]):
        is_over, is_complete = line[:1] not in " -+\\\r", (old, new) == counts
        if is_over or (is_complete and line[:4] in ("", "--", "-- ", "--- ")):
            rest = takewhile(lambda x: not x.startswith(("```", "From ", "+++ ")), lines[at:])
            goes_on = any(map(_CHANGE.match, rest))
            if is_complete and not goes_on:
                return body
            if is_over:
                break
        if not line.startswith("\\"):
            body.append(f" {line}\n" if line in ("", "\r") else f"{line}\n")
            old, new = old + (body[-1][0] != "+"), new + (body[-1][0] != "-")
        elif body:
            body[-1] = body[-1].removesuffix("\n")
    while body and body[-1] in (" \n", "-- \n"):
        body.pop()
    has_stray_line = counts and not is_last and at < len(lines)
    return [] if goes_on or has_stray_line else body


def _paths(parts: list[_Part], known: set[str]) -> Iterator[tuple[str, str]]:
    """For each part, the path that it reads and the path that it writes."""
    folders = {path[: slash.end()] for path in known for slash in re.finditer("/", path)}
    pairs = (pair for part in parts for pair in ((part.old, part.new), (part.new, part.old)))
    labels = {"", "a/", "b/", *(_label(*pair) for pair in pairs)} - folders
    names = []
    for part in parts:
        moved = [_name(part.header[key]) for key in _MOVES if key in part.header]
        label = next(start for start, _ in reversed(_splits(part.new)) if start in labels)
        name = part.new.removeprefix(label or ("b/" if _label(part.old, part.new) == "b/" else ""))
        names.append(moved or [name if "../" in name else posixpath.normpath(name)])
    edited = (own[0] for p, own in zip(parts, names, strict=True) if "new file" not in p.header)
    roots = {root for name in edited for root in _roots(name, known, folders)[:1]}
    for part, own in zip(parts, names, strict=True):
        paths = [_placed(name, roots, known, folders, name == part.new) for name in own]
        yield paths[0], paths[-1]


def _label(other: str, name: str) -> str:
    """The start of the name that only tells the two sides apart, as `b/` does."""
    for (old, old_rest), (new, new_rest) in zip(_splits(other), _splits(name), strict=False):
        if old_rest.removesuffix(".orig") == new_rest or (old, new) == ("a/", "b/"):
            return new if old != new else ""
    return ""


def _splits(name: str) -> list[tuple[str, str]]:
    """Each way to take folders off the start of that name, with the fewest first."""
    cuts = [0, *(slash.end() for slash in re.finditer("/", name))]
    return [(name[:cut], name[cut:]) for cut in cuts[:_MOST_FOLDERS]]


def _roots(name: str, known: set[str], folders: set[str]) -> list[str]:
    """What may stand before a file of the workspace in that name, with the shortest first."""
    usual, found = _ROOT.match(name), []
    for start, rest in _splits(name):
        extra = start.removeprefix(usual[0] if usual else "").split("/")[:-1]
        if "/" in rest:
            is_likely = not extra or f"{extra[0]}/" not in folders
        else:  # a mere file name is weak evidence: `other/stock.py` is not `stock.py`
            is_likely = not extra or (extra[0] == "" and f"{extra[-1]}/" not in folders)
        if rest in known and is_likely and not _NO_ROOT.search(start):
            found.append(start)
    return sorted(found, key=lambda start: start == "/" and bool(usual))


def _placed(name: str, roots: set[str], known: set[str], folders: set[str], is_raw: bool) -> str:
    """By the root that the diff's other files show, or else by the workspace's folders."""
    splits = [one for one in _splits(name) if not one[1].startswith("/")]
    shown = [rest for start, rest in splits if start in roots]
    if shown or not (is_raw or name.startswith("/")):
        return next(iter(shown), name)
    free = [rest for start, rest in splits if rest not in known and not _NO_ROOT.search(start)]
    fitting = [rest for rest in free if rest.partition("/")[0] + "/" in folders]
    fallback = name[root.end() :] if (root := _ROOT.match(name)) else name
    return max(fitting, key=lambda x: posixpath.dirname(x) + "/" in folders, default=fallback)


def _content(part: _Part, data: bytes | None) -> bytes | None:
    is_new, is_deleted = "new file" in part.header, "deleted" in part.header
    if "GIT" in part.header:
        raise ValueError("it is a binary patch")
    if is_new and data:
        raise ValueError("the diff creates it, but it exists")
    if data is None and not is_new and [hunk.line for hunk in part.hunks] != [0]:
        raise ValueError("the workspace has no such file")
    if not part.hunks and not part.header.keys() & {"new file", "deleted", *_MOVES}:
        raise ValueError("its part has no hunk")
    data = data or b""
    is_latin = not data.isascii() and data.decode(errors="ignore").isascii()
    encoding = "latin-1" if is_latin or _LATIN.match(data) else "utf-8"
    text = _edited(data.decode(encoding, "surrogateescape"), part.hunks)
    if is_deleted and part.hunks and text.strip(_BOM):
        raise ValueError("the diff deletes it, but its hunks leave lines")
    try:
        return None if is_deleted else text.encode(encoding, "surrogateescape")
    except UnicodeError:
        raise ValueError(f"a hunk adds a character that {encoding} lacks") from None


def _edited(text: str, hunks: list[_Hunk]) -> str:
    bom = _BOM if text.startswith(_BOM) else ""
    lines = re.findall(r".*\n|.+", text.removeprefix(_BOM))
    ends = {"\r\n" if line.endswith("\r\n") else "\n" for line in lines if line.endswith("\n")}
    end = ends.pop() if len(ends) == 1 else None
    added: dict[int, list[str]] = defaultdict(list)
    owners: dict[int, int] = {}
    for number, (hunk, start) in enumerate(zip(hunks, _starts(lines, hunks), strict=True), 1):
        at = start
        for line in hunk.body:
            # Even slots lie between the lines, and odd ones are the lines.
            if line[0] != " " and owners.setdefault(2 * at + (line[0] == "-"), number) != number:
                raise ValueError(f"hunk {number} overlaps an earlier one")
            if line[0] == "+":
                added[at].append(re.sub(r"\r?\n", end, line[1:]) if end else line[1:])
            elif line[0] == "-":
                lines[at], bom = "", "" if line[1:2] == _BOM else bom
            at += line[0] != "+"
    kept = [x for at, line in enumerate([*lines, ""]) for x in (*added.get(at, ()), line) if x]
    ended = (line if line.endswith("\n") else line + (end or "\n") for line in kept[:-1])
    text = "".join([*ended, *kept[-1:]])
    return bom + text.removeprefix(bom)


def _starts(lines: list[str], hunks: list[_Hunk]) -> list[int]:
    """The index of each hunk's first line."""
    is_lossy = any("\ufffd" in line for hunk in hunks for line in hunk.body)
    keys, places = [_key(line, is_lossy) for line in lines], defaultdict(list)
    for at, key in enumerate(keys):
        places[key].append(at)
    starts, floor, offset, is_unproven = [], 0, 0, False
    for number, hunk in enumerate(hunks, 1):
        if not hunk.body:
            raise ValueError(f"hunk {number} is damaged")
        old = [_key(line[1:], is_lossy) for line in hunk.body if line[0] != "+"]
        stated = None if hunk.line is None else hunk.line - bool(old)
        tried = [] if stated is None else [stated, stated + offset] if old else [stated + offset]
        found = [at for at in tried if 0 <= at <= len(keys) and keys[at : at + len(old)] == old][:1]
        if not found and old:
            rarest = min(range(len(old)), key=lambda n: len(places[old[n]]))
            first = bisect_left(places[old[rarest]], floor + rarest)
            tried = [at - rarest for at in places[old[rarest]][first : first + _MOST_PLACES]]
            found = [at for at in tried if keys[at : at + len(old)] == old]
        elif not keys:
            found = [0]
        if old and not found and len(tried) < _MOST_PLACES:
            raise ValueError(f"the old lines of hunk {number} are not there")
        if len(found) != 1 or len(tried) == _MOST_PLACES:
            raise ValueError(f"the place of hunk {number} is ambiguous")
        if is_unproven and stated is not None and found[0] - stated != offset:
            raise ValueError(f"hunk {number - 1} has no context, and the line numbers are off")
        starts.append(found[0])
        offset = offset if stated is None else found[0] - stated
        floor, is_unproven = found[0] + len(old), not old
    return starts


def _key(line: str, is_lossy: bool) -> str:
    """What must agree: the indentation and the words, however the diff's bytes were decoded."""
    text = re.sub(r"[^\0-~]", "?", line.lstrip(_BOM)) if is_lossy else line.translate(_RAW_BYTES)
    words = text.split()
    return text[: text.index(words[0])] + " ".join(words) if words else ""
