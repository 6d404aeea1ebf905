"""Grade an agent's file in a container that has no classmill, and write Harbor's reward."""

from __future__ import annotations

import ast
import base64
import importlib.util
import io
import json
import os
import signal
import subprocess
import sys
import tarfile
import tempfile
import tokenize
from collections import Counter
from contextlib import suppress
from typing import Any

from classmill.sandbox.inside.watching import Watch

_NOBODY = 65534


def _text_in(data: bytes) -> str:
    return importlib.util.decode_source(data)


def _class_in(tree: ast.AST, name: str, position: int) -> ast.ClassDef:
    found, pending = [], [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.ClassDef):
            found += [node] if node.name == name else []
        elif not isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.expr)):
            pending += ast.iter_child_nodes(node)
    return sorted(found, key=lambda one: one.lineno)[min(position, len(found) - 1)]


def _span(node: ast.stmt) -> slice:
    first = min(one.lineno for one in (node, *getattr(node, "decorator_list", ())))
    return slice(first - 1, node.end_lineno)


def _bound_by(node: ast.stmt) -> set[str]:
    if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
        return {node.name}
    loops = (one.target for one in ast.walk(node) if isinstance(one, ast.comprehension))
    own = {one for target in loops for one in ast.walk(target)}
    stored = (one for one in ast.walk(node) if isinstance(getattr(one, "ctx", None), ast.Store))
    names = (one for target in stored if target not in own for one in ast.walk(target))
    return {one.id for one in names if isinstance(one, ast.Name)}


def placed(emptied: str, edited: str, name: str, position: int) -> str:
    """The class and the new statements of its file, none of which replaces what the file has."""
    before, after = ast.parse(emptied), ast.parse(edited)
    old, new = _class_in(before, name, position), _class_in(after, name, position)
    lines, given = emptied.split("\n"), edited.split("\n")
    known = {ast.dump(node): False for node in before.body}  # whether it has been passed
    inner = {
        ast.dump(one) for one in ast.walk(before) if isinstance(one, (ast.Import, ast.ImportFrom))
    }
    taken = {one for node in before.body for one in _bound_by(node)} - {name}
    top, own = [], []
    for node in after.body:
        if new in ast.walk(node):
            own += given[_span(new)]
        elif ast.dump(node) in known:
            known[ast.dump(node)] = True
        elif getattr(node, "module", None) == "__future__":
            top += given[_span(node)]
        elif _bound_by(node) & taken:  # an import may have been added to a `try`
            for one in (
                one for one in ast.walk(node) if isinstance(one, (ast.Import, ast.ImportFrom))
            ):
                text = ast.get_source_segment(edited, one)
                top += ["try:", f"    {text}", "except ImportError:", "    pass"] * (
                    ast.dump(one) not in inner
                )
        elif any(known[ast.dump(one)] for one in before.body if one.lineno > old.lineno):
            lines += given[_span(node)]
        else:
            own += (" " * old.col_offset + line for line in given[_span(node)])
    lines[_span(old)] = own
    body = before.body[bool(ast.get_docstring(before)) :]
    start = _span(next(one for one in body if getattr(one, "module", "") != "__future__")).start
    return "\n".join([*lines[:start], *top, *lines[start:]])


def _restore(folder: str, archive_path: str, built_list: str) -> None:
    """Where the agent has worked in this very container."""
    with open(built_list, "rb") as file:
        built = set(file.read().split(b"\0"))
    for parent, _, names in os.walk(folder):
        for path in (os.path.join(parent, name) for name in names):
            if os.fsencode(path) not in built or os.path.islink(path):
                os.unlink(path)
    with tarfile.open(archive_path) as archive:
        archive.extraction_filter = lambda member, _: member
        archive.extractall(folder)
    subprocess.run(["chmod", "-R", "a+rwX", folder], check=True)


def _job_with_answer(setup: dict[str, Any]) -> dict[str, Any]:
    path, job = os.path.join(setup["folder"], setup["path"]), dict(setup["job"])
    with open(path, "rb") as file:
        edited = _text_in(file.read())
    if setup["root"] is None:
        return {**job, "code": edited}
    _restore(setup["folder"], setup["archive"], setup["built"])
    with open(path, "rb") as file:
        data = file.read()
    encoding = tokenize.detect_encoding(io.BytesIO(data).readline)[0]
    text = placed(_text_in(data), edited, setup["class_name"], setup["position"])
    files = {setup["path"]: base64.b64encode(text.encode(encoding, "backslashreplace")).decode()}
    return {**job, "files": files}


def _events_of(setup: dict[str, Any], job: dict[str, Any]) -> tuple[str, list[dict[str, Any]]]:
    program: Any = sys.modules[f"{__package__}.{setup['program']}"]
    watch = Watch(setup["limits"], job["seconds"], "/tmp")
    child = os.fork()
    if child == 0:
        try:
            reporter = watch.in_child()
            os.setsid()
            if os.getuid() == 0:
                os.setgid(_NOBODY)
                os.setuid(_NOBODY)
            os.environ["TMPDIR"] = os.environ["HOME"] = tempfile.mkdtemp()
            os.chdir(os.environ["HOME"])
            if setup["root"] is not None:
                program.start("", setup["folder"], setup["root"], sys.prefix)
            program.prepare(job)(reporter)
            reporter.done()
        finally:
            os._exit(1)
    ended = watch.until_end(child, os.pipe()[0])
    with suppress(OSError):
        os.killpg(child, signal.SIGKILL)
    return ended["ending"], list(map(json.loads, ended["events"]))


def _faults(setup: dict[str, Any]) -> list[str]:
    try:
        job = _job_with_answer(setup)
    except (FileNotFoundError, IsADirectoryError, SyntaxError, ValueError, IndexError) as error:
        return [f"{setup['path']} does not hold the class as valid Python: {error!r}"]
    ending, events = _events_of(setup, job)
    outcomes = [one for one in events if "test" in one]
    passed = Counter(one["test"] for one in outcomes if one["outcome"] == "passed")
    seen = {what for one in outcomes for what in one.get("seen", ())} - set(setup["allowed"])
    return [
        *([] if ending == "done" else [f"the tests ended in: {ending}"]),
        *(str(one["load_error"]) for one in events if "load_error" in one),
        *(f"{test} has not passed" for test in Counter(setup["expected"]) - passed),
        *(f"{one['test']} has failed" for one in outcomes if one["test"].startswith("tearDown")),
        *(f"the answer {what}" for what in seen),
    ]


def main(setup: dict[str, Any]) -> None:
    """A fault of this program leaves no reward, which Harbor takes for an error."""
    faults = _faults(setup)
    print("\n".join(faults) or "All tests have passed.")
    os.makedirs(os.path.dirname(setup["reward"]), exist_ok=True)
    with open(setup["reward"], "w") as file:
        file.write(f"{int(not faults)}\n")
