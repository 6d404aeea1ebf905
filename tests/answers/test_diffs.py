import os
import random
import re
import subprocess
from collections import UserDict
from contextlib import suppress

import pytest

from classmill.answers.diffs import apply_diff
from tests.support.machine import program
from tests.support.repositories import Repository, write_files

OWN = "src/shop/stock.py"
START = b"class A:\n    def f(self):\n        pass\n\n    def g(self):\n        pass\n"
DONE = START.removesuffix(b"pass\n") + b"return 1\n"
BEFORE = {OWN: START, "util.py": START, "stock.py": START, "tests/test_a.py": b"x\n"}
CHANGE = "-        pass\n+        return 1\n"
BODY = f" \n     def g(self):\n{CHANGE}"
HUNK = f"@@ -4,3 +4,3 @@\n{BODY}"
NEW = "@@ -0,0 +1 @@\n+new\n"
EPOCH, TODAY = "\t1970-01-01 00:00:00.000000000 +0000", "\t2026-03-01 10:00:00"


def part(hunks=HUNK, old=f"a/{OWN}", new=f"b/{OWN}"):
    return f"--- {old}\n+++ {new}\n{hunks}"


def git(path, rest, to=None):
    return f"diff --git a/{path} b/{to or path}\n{rest}"


def moved(verb, old, new, hunks=""):
    rest = f"{verb} from {old}\n{verb} to {new}\n"
    return git(old, rest + (hunks and part(hunks, f"a/{old}", f"b/{new}")), new)


def edit(data, hunks):
    files, _, faults = apply_diff(part(hunks), {OWN: data})
    return faults.get(OWN) or files[OWN]


AWKWARD = {
    "no context": part(f"@@ -6 +6 @@\n{CHANGE}"),
    "large counts": part(f"@@ -4,30 +4,9 @@\n{BODY}"),
    "small counts": part(f"@@ -4,1 +4,1 @@\n{BODY}"),
    "counts that end at a blank line": part(f"@@ -3 +3 @@\n         pass\n{BODY[1:]}"),
    "wrong line": part(f"@@ -40,3 +40,3 @@\n{BODY}"),
    "bare": part(f"@@\n{BODY}\n\n"),
    "colour": re.sub(r"(?m)^.+", "\x1b[1;32m\\g<0>\x1b[m", part()),
    "CRLF": part().replace("\n", "\r\n"),
    "lost space": part().replace("\n \n", "\n\n"),
    "whitespace": part().replace("def g(self):", "def  g(self):  "),
    "no last newline": part().rstrip(),
    "BOM": "\ufeff" + part(),
    "prose": f"Here:\n\n{part()}\n- Fills in g\n- Tested\n\n    pytest\n",
    "fence": "```diff\n" + part(f"@@\n{BODY}") + "```\n--verbose shows more.",
    "mail": f"From 1 Mon\nSubject: x\n\n---\n x | 2 +-\n\n{git(OWN, part())}-- \n2.39.5\n\n",
    "mail, wrong counts": part(f"@@ -4,9 +4,9 @@\n{BODY}-- \n2.39.5\n"),
    "two parts": part(HUNK.replace("return 1", "x")) + part(HUNK.replace("pass", "x")),
    "absolute": part(old=f"/testbed/{OWN}.orig{TODAY}", new=f"/testbed/{OWN}{TODAY}"),
    "no prefix": part(old=OWN, new=OWN),
    "dot": part(old=f"./{OWN}", new=f"./{OWN}"),
    "mnemonic": part(old=f"i/{OWN}", new=f"w/{OWN}"),
    "from above": part(old=f"a/shop/{OWN}", new=f"b/shop/{OWN}"),
    "old files": part(old=f"old/{OWN}{EPOCH}", new=f"new/{OWN}{EPOCH}"),
    "mode": git("util.py", "old mode 100644\nnew mode 100755\n") + git(OWN, part()),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_a_sound_change_applies(name):
    assert apply_diff(AWKWARD[name], BEFORE) == ({OWN: DONE}, [], {})


@pytest.mark.parametrize("text", ["", "No.", "- a\n+ b\n", "@@\n-a\n", "--- a\n+++ b\n", "\ud800"])
def test_a_text_without_a_diff_gives_nothing(text):
    assert apply_diff(text, BEFORE) == ({}, [], {})


@pytest.mark.parametrize(
    ("hunks", "fault"),
    [
        (f"@@\n{CHANGE}", "the place of hunk 1 is ambiguous"),
        (f"@@ -5 +5 @@\n{CHANGE}", "the place of hunk 1 is ambiguous"),
        ("@@\n+x\n", "the place of hunk 1 is ambiguous"),
        ("@@ -9,0 +10 @@\n+x\n", "the place of hunk 1 is ambiguous"),
        ("@@ -6 +6 @@\n-    pass\n+x\n", "the old lines of hunk 1 are not there"),
        (HUNK + HUNK, "hunk 2 overlaps an earlier one"),
        (f"{HUNK}@@ -9 +9 @@\n", "hunk 2 is damaged"),
        (f"@@ -4,3 +4,5 @@\n{BODY}lost\n+x\n", "hunk 1 is damaged"),
        (f"@@ -3 +3,2 @@\n{CHANGE}lost\n{HUNK}", "hunk 1 is damaged"),
        (f"@@ -3 +3 @@\n{CHANGE}@ -6 +6 @@\n{CHANGE}", "hunk 1 is damaged"),
        (f"@@ -2,0 +3 @@\n+x\n@@ -5,3 +6,3 @@\n{BODY}", "hunk 1 has no context"),
    ],
)
def test_a_doubt_is_a_fault(hunks, fault):
    assert edit(START, hunks).startswith(fault)


@pytest.mark.parametrize(
    ("data", "hunks", "after"),
    [
        (b"p\np\np\n", "@@ -2 +2 @@\n-p\n+x\n", b"p\nx\np\n"),
        (b"0\na\np\nb\np\n", "@@ -1 +1 @@\n-a\n+A\n@@ -2 +2 @@\n-p\n+x\n", b"0\nA\nx\nb\np\n"),
        (b"p\na\np\n", "@@\n-a\n+A\n@@\n-p\n+x\n", b"p\nA\nx\n"),
        (b"0\na\nb\n", "@@ -1 +1 @@\n-a\n+A\n@@ -2,0 +3 @@\n+x\n", b"0\nA\nb\nx\n"),
        (b"a\nb\n", "@@ -2 +2 @@\n-b\n+B\n@@ -0,0 +1 @@\n+x\n", b"x\na\nB\n"),
        (b"a\r\nb\r\n", "@@ -1,2 +1,2 @@\n a\n-b\n+c\n", b"a\r\nc\r\n"),
        (b"a\r\nb\r\n", "@@ -1,2 +1,2 @@\r\n a\r\r\n-b\r\r\n+c\r\r\n", b"a\r\nc\r\n"),
        (b"a\r\nb\n", "@@ -1,0 +2 @@\n+c\r\n", b"a\r\nc\r\nb\n"),
        (b"a", "@@ -1 +1,2 @@\n a\n+b\n", b"a\nb\n"),
        (b"a\n", "@@ -1 +1 @@\n-a\n+b\n\\ No newline at end of file\n", b"b"),
        (b"\xef\xbb\xbfa\n", "@@ -1 +1 @@\n-a\n+b\n", b"\xef\xbb\xbfb\n"),
        (b"\xef\xbb\xbfa\n", "@@ -1 +1 @@\n-\ufeffa\n+\ufeffb\n", b"\xef\xbb\xbfb\n"),
        *((b"\xe9\n", f"@@\n {e}\n+\xfc\n", b"\xe9\n\xfc\n") for e in "\xe9\udce9\ufffd"),
        (b"\xc3\xa9\xff\na\n", "@@\n-a\n+\xe9\n", b"\xc3\xa9\xff\n\xc3\xa9\n"),
        (b"# coding: latin-1\na\n", "@@\n-a\n+\xe9\n", b"# coding: latin-1\n\xe9\n"),
        (b"a\n", "@@\n-a\n+\x1b[0m\n", b"\x1b[0m\n"),
        (b"-- x\na\n", "@@ -1 +1 @@\n--- x\n+++ x\n@@ -2 +2 @@\n-a\n+b\n", b"++ x\nb\n"),
        (
            b"a\n",
            "@@\n a\n+--- a/x\n++++ b/x\n+@@ -1 +1 @@\n",
            b"a\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n",
        ),
        (b"a\n- \n", "@@ -1,2 +1 @@\n a\n-- \n", b"a\n"),
    ],
)
def test_lines_land_in_their_place_and_other_bytes_stay(data, hunks, after):
    assert edit(data, hunks) == after


@pytest.mark.parametrize(
    "other",
    [
        part("@@ -1,9 +1,9 @@\n-gone\n", "a/util.py", "b/util.py"),
        part("@@ -1,2 +1,2 @@\n-class A:\nlost\n+x\n", "a/util.py", "b/util.py"),
        part(NEW, "/dev/null", "b/util.py"),
        part("@@ -1 +0,0 @@\n-class A:\n", "a/util.py", "/dev/null"),
        "Binary files a/util.py and b/util.py differ\n",
        git("util.py", "index 1..2 100644\nGIT binary patch\nliteral 1\nIc$@\n\n"),
    ],
)
def test_a_fault_stays_with_its_file(other):
    for diff in (other + part(), part() + other):
        files, _, faults = apply_diff(diff, BEFORE)
        assert (files, list(faults)) == ({OWN: DONE}, ["util.py"])


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("/app/util.py", "util.py"),
        ("/home/me/work/util.py", "util.py"),
        ("tests/util.py", "tests/util.py"),
        ("other/stock.py", "other/stock.py"),
        ("b/other/stock.py", "other/stock.py"),
        ("/testbed/other/stock.py", "other/stock.py"),
        ("/home/me/tests/util.py", "tests/util.py"),
        (f"src/{OWN}", f"src/{OWN}"),
        ("../util.py", "../util.py"),
        ("b/../util.py", "../util.py"),
        ("/etc/util.py", "/etc/util.py"),
    ],
)
def test_a_path_is_not_taken_for_a_namesake(name, path):
    files, _, faults = apply_diff(part(HUNK, name, name), BEFORE)
    assert [*files, *faults] == [path] and bool(files) == (path in BEFORE)


@pytest.mark.parametrize(
    ("name", "beside", "path"),
    [
        ("b/docs/util.py", "", "docs/util.py"),
        ("b/docs/src/x.py", "", "docs/src/x.py"),
        ("/home/me/src/shop/util.py", "", "src/shop/util.py"),
        ("/testbed/x.py", "", "x.py"),
        ("/srv/w/docs/x.py", part(HUNK, f"/srv/w/{OWN}", f"/srv/w/{OWN}"), "docs/x.py"),
        ("new/x.py", part(HUNK, f"old/{OWN}", f"new/{OWN}"), "x.py"),
        ('"b/caf\\303\\251 \\"x\\".py"', "", 'caf\xe9 "x".py'),
        ("b/a b.py\t", "", "a b.py"),
        ("../x.py", part(), "../x.py"),
        ("/etc/x.py", part(), "/etc/x.py"),
    ],
)
def test_a_new_file_finds_its_folder(name, beside, path):
    assert apply_diff(part(NEW, "/dev/null", name) + beside, BEFORE).files[path] == b"new\n"


def test_files_are_made_moved_and_deleted():
    diff = git("e f.py", "new file mode 100644\nindex 0000000..e69de29\n") + git(OWN, part())
    diff += moved("copy", OWN, "copy.py") + moved("rename", "util.py", "new name.py", HUNK)
    diff += part("@@ -1 +0,0 @@\n-x\n", f"a/tests/test_a.py{TODAY}", f"b/tests/test_a.py{EPOCH}")
    diff += git("link", "new file mode 120000\n" + part(NEW, "/dev/null", "b/link"))
    diff += git("sub", "index 1..2 160000\n" + part(HUNK, "a/sub", "b/sub"))
    files = {"e f.py": b"", OWN: DONE, "copy.py": START, "new name.py": DONE}
    gone = {"util.py": None, "tests/test_a.py": None}
    assert apply_diff(diff, BEFORE) == (files | gone, ["link", "sub"], {})
    assert "stock.py" in apply_diff(moved("rename", "util.py", "stock.py"), BEFORE).faults


def test_only_the_files_that_are_named_are_read():
    class Lazy(UserDict):
        def __getitem__(self, path):
            assert path == OWN
            return START

    assert apply_diff(part(), Lazy(BEFORE)).files == {OWN: DONE}


def test_many_hunks_and_many_parts_are_bounded():
    numbers = range(30_000)
    data = "".join(f"{n}\npass\n" for n in numbers).encode()
    hunks = "".join(f"@@\n {n}\n-pass\n+x\n" for n in numbers)
    assert edit(data, hunks) == data.replace(b"pass", b"x")
    again = apply_diff(part("@@ -0,0 +1 @@\n+x\n") * 10_000, {OWN: b"x" * 2**22 + b"\n"})
    assert again.faults == {OWN: "the diff changes it too many times"}


def test_no_text_raises():
    draw = random.Random(0)
    pieces = re.findall(r"\s|\S+", "".join(AWKWARD.values()) + moved("rename", OWN, "x"))
    pieces += ['"', "\\", "/", "\ud800", "\0", "/dev/null", "9" * 5000]
    for _ in range(3000):
        words = re.findall(r"\s|\S+", draw.choice([*AWKWARD.values(), moved("copy", OWN, "x")]))
        for _ in range(3):
            words[draw.randrange(len(words))] = draw.choice(pieces)
        files, _, faults = apply_diff("".join(words), BEFORE)
        assert not files.keys() & faults.keys()


LINES = [b"    pass", b"    pass", b"", b"-- x", b"++ x", b"- ", b"@@ -1 +1 @@", b"--- a/x.py"]
LINES += [b"diff --git a/x b/x", b"\\ x", b"a  = 1 ", b"\x0c", b"```"]
PATHS = ["x.py", "src/x.py", "src/a b.py", "src/caf\xe9.py", "tests/x.py", "b/x.py"]


def random_trees(draw):
    old, new = {"b/kept": b"kept\n"}, {"b/kept": b"kept\n"}
    end = draw.choice([b"\n", b"\r\n"])
    choices = [*LINES, draw.choice([b"\xc3\xa9", b"\xe9"])]
    for path in PATHS:
        lines = draw.choices(choices, k=20)
        for tree in (old, new):
            if draw.random() < 0.8:
                tree[path] = end.join(lines) + draw.choice([end, end, b""])
            for at in draw.choices(range(len(lines)), k=3):
                lines[at : at + draw.randrange(3)] = draw.choices(choices, k=draw.randrange(3))
    with suppress(KeyError):
        new["src/moved.py"] = new.pop(draw.choice(PATHS * 2 + ["none"] * 12))
    return old, new


@pytest.mark.parametrize("seed", range(30))
def test_real_diffs_give_the_tree_that_they_were_made_from(seed, tmp_path):
    draw, repository = random.Random(seed), Repository(tmp_path / "repository")
    old, new = random_trees(draw)
    repository.commit(old)
    repository.commit(dict.fromkeys(old) | new)
    write_files(tmp_path / "old", old)
    write_files(tmp_path / "new", new)
    options = ["--no-prefix", "--color", "-C", "--no-renames", "--patience", "--stat", "-W"]
    in_git = ["git", "-C", repository.path]
    for command in (
        [*in_git, "diff", "HEAD~", *draw.sample(options, 2)],
        [*in_git, "format-patch", "--stdout", "-1"],
        [program("diff"), "-rN", "old", "new"],
    ):
        words = [*command, f"-U{draw.randrange(4)}"]
        diff = subprocess.run(words, capture_output=True, env=os.environ | {"LC_ALL": "C"}).stdout
        files, _, faults = apply_diff(diff.decode(errors="surrogateescape"), old)
        assert not faults, words
        assert {path: data for path, data in (old | files).items() if data is not None} == new
