"""`classmill bench workspace`."""

import shlex
import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from classmill.cli import flags, options, output
from classmill.core.errors import UsageError


def workspace(
    settings: Annotated[flags.StoreSettings, flags.PYTHON, flags.SANDBOX, flags.IMAGE],
    benchmark: options.BenchmarkArgument,
    task_id: Annotated[str, Argument(metavar="TASK_ID", help="As in the table problems.")],
    arguments: Annotated[
        list[str] | None, Argument(metavar="[-- ARGUMENT...]", help="With --test: for pytest.")
    ] = None,
    *,
    out: Annotated[Path, Option(metavar="FOLDER", help="A new or empty one.")],
    test: Annotated[
        bool, Option("--test", help="Run the visible tests of that workspace, in a sandbox.")
    ] = False,
    as_json: options.JsonOption = False,
) -> None:
    """Write a problem's project with the cut emptied, for an agent or a person."""
    from classmill.adapters.grading import Grading
    from classmill.adapters.shell import Shell, files_in
    from classmill.adapters.workspace import TASK_FILE, TEST_SCRIPT, plain_file, workspace_of
    from classmill.cli.progress import status_line
    from classmill.problems.benchmarks import open_benchmark
    from classmill.scoring.evaluation import require_tests
    from classmill.sources.trees import ProjectTree, pack_tree
    from classmill.store.files import new_folder, require_empty

    store, found = open_benchmark(settings, benchmark, output.note, lazily=True)
    require_tests(found, [problem := found.problem(task_id)])
    if arguments and not test:
        raise UsageError(f"Give one TASK_ID. {arguments[0]!r} is only for --test.")
    if not test:
        require_empty(out)
    elif not (out / TASK_FILE).is_file():
        raise UsageError(f"--test: {out} is no workspace. Write one first, without --test.")
    with closing(Grading(store, settings)) as grading:
        with status_line(f"Finding the visible tests of {task_id}"):
            made = workspace_of(grading, problem)
        if test:
            files = files_in(out) | {TEST_SCRIPT: made.files[TEST_SCRIPT]}
            with closing(Shell(made._replace(files=files), grading.environments.shared)) as shell:
                ran = shell.run([f"./{TEST_SCRIPT}", *(arguments or ())])
            said = (ran.out + ran.err).decode(errors="replace")
            output.say_result({"passed": ran.status == 0, "output": said}, as_json, said)
            raise Exit(0 if ran.status == 0 else output.EXIT_FAILED)
    # A project's code runs only in a sandbox, so on this machine the script comes back here.
    name = str(Path(benchmark).resolve()) if Path(benchmark).is_file() else benchmark
    words = [sys.executable, "-P", "-m", "classmill", "bench", "workspace", name, task_id, "--test"]
    words += ["--store", store.location]
    for flag in ("python", "sandbox", "image"):
        if value := getattr(settings, flag):
            words += [f"--{flag}", value]
    script = f'#!/bin/sh\nexec {shlex.join(words)} --out "$(dirname "$0")" -- "$@"\n'
    files = made.files | plain_file(TEST_SCRIPT, script, 0o755)
    with new_folder(out) as folder:
        ProjectTree(pack_tree(files.values(), 2 * settings.max_tree_mib)).unpack(folder)
    file = problem.home.paths[0]
    summary = {"benchmark": found.name, "task_id": task_id, "path": str(out), "file": file}
    cut = ((problem.size.title(), path) for path in problem.home.paths)
    paths = ("Task", TASK_FILE), *cut, ("Tests", TEST_SCRIPT)
    rows = [(label, str(out / path)) for label, path in paths]
    output.print_result(summary, as_json, lambda _: output.print_rows(*rows))
