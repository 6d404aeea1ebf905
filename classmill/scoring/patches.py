"""Answers that come as patches to a problem's workspace, as in SWE-bench's files."""

import os
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from glob import escape
from pathlib import Path

from classmill.core.errors import SetupError, UsageError
from classmill.core.jsonfiles import Record, text_field
from classmill.environments.needs import test_files_in
from classmill.environments.records import load_tree
from classmill.harness.edited import NO_ANSWER, answer_in, emptied_file, path_of
from classmill.problems.benchmarks import Benchmark
from classmill.problems.problem import Problem
from classmill.store.store import Store

_MOST_CHARACTERS, _GIT_SECONDS = 64 * 2**20, 60
_NAMES = {"instance_id": "task_id", "model_patch": "patch", "model_name_or_path": "model"}


def with_patches_applied(
    records: Sequence[tuple[str, Record]], benchmark: Benchmark, store: Store
) -> Iterator[tuple[str, Record]]:
    """A record with a patch gets the completion that the patch amounts to."""
    problems = {one.task_id: one for one in benchmark.problems}
    tree_of = lru_cache(4)(lambda environment_id: load_tree(store, environment_id))
    for place, given in _unnested(records):
        record = {ours: given[theirs] for theirs, ours in _NAMES.items() if theirs in given} | given
        is_a_patch = "patch" in record and not any(map(record.get, ("completion", "solution")))
        if is_a_patch and (problem := problems.get(text_field(record, "task_id", place))):
            patch = "" if record["patch"] is None else text_field(record, "patch", place)
            if len(patch) > _MOST_CHARACTERS:
                raise UsageError(f"{place}: the patch is over the limit of 64 MiB.")
            tree = tree_of(problem.project.environment_id) if problem.project else {}
            record["completion"] = _patched(problem, tree, patch)
        yield place, record


def _unnested(records: Sequence[tuple[str, Record]]) -> Iterator[tuple[str, Record]]:
    """SWE-bench also takes one object, with a record under each id."""
    for place, record in records:
        if record and all(isinstance(v, dict) and "model_patch" in v for v in record.values()):
            yield from ((f"{place}, {k}", {"instance_id": k} | one) for k, one in record.items())
        else:
            yield place, record


def _patched(problem: Problem, tree: Mapping[str, bytes], patch: str) -> str:
    """Only changes to the project's own code must apply, as a workspace has fewer tests."""
    own, start = path_of(problem), emptied_file(problem, tree)
    if not patch.strip():
        return answer_in(problem, start)
    tests = set(test_files_in(tree, ""))
    named = (p for p in tree if p.endswith(".py") and p not in tests and f"{p}\n" in patch)
    files = {path: tree[path] for path in named} | {own: start}
    with tempfile.TemporaryDirectory(prefix="classmill-patch-") as folder:
        for path, data in files.items():
            Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, path).write_bytes(data)
        # A diff that was made with --no-prefix has no `a/` to strip.
        has_prefix = not any(f"{mark} {own}" in patch for mark in ("---", "+++"))
        options = [f"-p{int(has_prefix)}", *(f"--include={escape(path)}" for path in files)]
        if fault := _git_apply(folder, patch, options):
            return f"{NO_ANSWER}the patch does not apply ({fault})"
        edited = Path(folder, own)
        is_there = edited.is_file() and edited.resolve() == Path(folder).resolve() / own
        if (after := edited.read_bytes() if is_there else None) == start:
            return f"{NO_ANSWER}the patch does not change {own}, from the workspace's top folder"
        return answer_in(problem, after)


def _git_apply(folder: str, patch: str, options: list[str]) -> str | None:
    variables = {"PATH": os.environ.get("PATH", ""), "GIT_CONFIG_NOSYSTEM": "1", "LC_ALL": "C"}
    try:
        done = subprocess.run(
            ["git", "apply", "--whitespace=nowarn", "--ignore-space-change", *options],
            input=patch.removesuffix("\n").encode(errors="replace") + b"\n",
            cwd=folder,
            env=variables | {"GIT_CEILING_DIRECTORIES": os.path.dirname(folder)},
            capture_output=True,
            timeout=_GIT_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return "it takes too long"
    except OSError as error:
        raise SetupError(f"A patch needs git: {error.strerror}.") from None
    said = done.stderr.decode(errors="replace").strip().split("\n")[0].removeprefix("error: ")
    return said[:200] or "git refuses it" if done.returncode else None
