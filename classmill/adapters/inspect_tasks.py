"""Inspect finds these by an entry point, as `classmill/benchmark` and `classmill/agent`."""

import atexit
import errno
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, overload

from anyio.to_thread import run_sync
from inspect_ai import Task, task
from inspect_ai.agent import react
from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.scorer import CORRECT, INCORRECT, Score, Scorer, Target, accuracy, scorer, stderr
from inspect_ai.solver import TaskState, generate
from inspect_ai.tool import Tool, ToolError, bash, tool
from inspect_ai.util import ExecResult, SandboxEnvironment, sandbox, sandboxenv

if TYPE_CHECKING:  # Inspect imports this module for any task, so the rest is imported later
    from classmill.adapters.grading import Grading
    from classmill.adapters.shell import Shell
    from classmill.core.settings import Settings
    from classmill.problems.benchmarks import Benchmark

_SANDBOX = "classmill"


class _Opened(NamedTuple):
    settings: "Settings"
    benchmark: "Benchmark"
    grading: "Grading"


_opened: dict[str, _Opened] = {}


@atexit.register
def close_sandboxes() -> None:
    while _opened:
        _opened.popitem()[1].grading.close()


def _open(name: str, store: str | None) -> tuple[str, _Opened]:
    """The benchmark, with a key that stays the same for the same problems in the same store."""
    from classmill.adapters.grading import Grading
    from classmill.core.settings import load_settings
    from classmill.problems.benchmarks import open_benchmark
    from classmill.store.journal import digest

    settings = load_settings(store=store)
    opened, found = open_benchmark(settings, str(name), may_write=False)
    if (
        key := digest([found.hash, opened.location, settings.sandbox, settings.python])
    ) not in _opened:
        _opened[key] = _Opened(settings, found, Grading(opened, settings, found, 0))
    return key, _opened[key]


def _task(key: str, inputs: dict[str, str], **options: Any) -> Task:
    found = _opened[key].benchmark
    samples = [
        Sample(
            inputs[one.task_id],
            id=one.task_id,
            metadata={
                "opened": key,
                "task_id": one.task_id,
                "repository": one.provenance.repository_name or one.task_id,
            },
        )
        for one in found.problems
        if one.task_id in inputs
    ]
    # A problem that cannot be graded here is an error of its sample, and never a wrong answer.
    about = {"benchmark": found.name, "benchmark_hash": found.hash}
    return Task(MemoryDataset(samples, found.name), fail_on_error=False, metadata=about, **options)


@task
def benchmark(
    name: str,
    store: str | None = None,
    split: str | None = None,
    test_share: float = 0.2,
    docs: str = "all",
    context: str = "project",
) -> Task:
    """Ask once for each class, with the prompt of `classmill bench show`."""
    from classmill.adapters.datasets import rows_of, split_of

    key, own = _open(name, store)
    problems = split_of(own.benchmark.problems, split, test_share)
    rows = rows_of(problems, docs, context, own.settings.context_tokens)
    return _task(
        key,
        {row["task_id"]: row["prompt"] for row in rows},
        solver=generate(),
        scorer=graded(False),
    )


@task
def agent(
    name: str,
    store: str | None = None,
    split: str | None = None,
    test_share: float = 0.2,
    message_limit: int = 100,
) -> Task:
    """Give an agent a shell and an editor in each problem's workspace, with no network."""
    from classmill.adapters.datasets import split_of
    from classmill.adapters.workspace import task_of

    key, own = _open(name, store)
    inputs = {
        one.task_id: task_of(one) for one in split_of(own.benchmark.problems, split, test_share)
    }
    solver = react(tools=[bash(), editor()])
    return _task(
        key,
        inputs,
        solver=solver,
        scorer=graded(True),
        sandbox=_SANDBOX,
        message_limit=message_limit,
    )


@scorer(metrics=[accuracy(), stderr(cluster="repository")], name="graded")
def graded(is_in_workspace: bool) -> Scorer:
    async def score(state: TaskState, target: Target) -> Score:
        own, task_id = _opened[state.metadata["opened"]], str(state.sample_id)
        reply, written = state.output.completion, None
        if is_in_workspace:
            written = await run_sync(sandbox().as_type(WorkspaceSandbox).shell.changes)
        (verdict,) = await run_sync(own.grading.grade, [task_id], [written or reply])
        if written:  # `eval` reads them from the log
            verdict["files"] = dict(written.texts)
        value = CORRECT if verdict["passed"] else INCORRECT
        return Score(value=value, answer=reply, explanation=verdict["message"], metadata=verdict)

    return score


@tool
def editor() -> Tool:
    """Inspect's own needs a program that it installs as root, which our sandbox does not allow."""

    async def execute(path: str, old_text: str | None = None, new_text: str | None = None) -> str:
        """Read a file, write it whole, or replace a text that stands in it once.

        Args:
            path: From the workspace's top folder.
            old_text: The text to replace. Leave it out to read or write the whole file.
            new_text: What is written. Leave it out to read the file.
        """
        if new_text is None:
            return await sandbox().read_file(path)
        if old_text:
            if (count := (text := await sandbox().read_file(path)).count(old_text)) != 1:
                raise ToolError(f"old_text stands {count} times in {path}, and must stand once.")
            new_text = text.replace(old_text, new_text)
        await sandbox().write_file(path, new_text)
        return f"Wrote {path}."

    return execute


@sandboxenv(name=_SANDBOX)
class WorkspaceSandbox(SandboxEnvironment):
    def __init__(self, shell: "Shell") -> None:
        super().__init__()
        self.shell = shell

    @classmethod
    def default_concurrency(cls) -> int:
        from classmill.core.settings import load_settings

        return 4 * load_settings().worker_count

    @classmethod
    async def sample_init(
        cls, task_name: str, config: Any, metadata: dict[str, str]
    ) -> dict[str, SandboxEnvironment]:
        from classmill.adapters.shell import Shell
        from classmill.adapters.workspace import workspace_of

        own = _opened[metadata["opened"]]
        workspace = await run_sync(workspace_of, own.grading, metadata["task_id"])
        return {"default": cls(await run_sync(Shell, workspace, own.grading.environments.shared))}

    @classmethod
    async def sample_cleanup(
        cls,
        task_name: str,
        config: Any,
        environments: dict[str, SandboxEnvironment],
        interrupted: bool,
    ) -> None:
        for one in environments.values():
            one.as_type(WorkspaceSandbox).shell.close()

    async def exec(
        self,
        cmd: list[str],
        input: str | bytes | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        user: str | None = None,
        timeout: int | None = None,
        timeout_retry: bool = True,
        concurrency: bool = True,
    ) -> ExecResult[str]:
        given = input.encode() if isinstance(input, str) else input or b""
        ran = await run_sync(self.shell.run, cmd, given, cwd or "", env, timeout)
        if ran.status is None:
            raise TimeoutError
        out, err = ran.out.decode(errors="replace"), ran.err.decode(errors="replace")
        return ExecResult(ran.status == 0, ran.status, out, err)

    async def write_file(
        self, file: str, contents: str | bytes, *, user: str | None = None
    ) -> None:
        data = contents.encode() if isinstance(contents, str) else contents
        if fault := await run_sync(self.shell.write, file, data):
            raise PermissionError(errno.EACCES, fault, file)

    @overload
    async def read_file(
        self, file: str, text: Literal[True] = True, *, user: str | None = None
    ) -> str: ...
    @overload
    async def read_file(
        self, file: str, text: Literal[False], *, user: str | None = None
    ) -> bytes: ...
    async def read_file(
        self, file: str, text: bool = True, *, user: str | None = None
    ) -> str | bytes:
        if (data := await run_sync(self.shell.read, file)) is None:
            raise FileNotFoundError(errno.ENOENT, "No such file", file)
        return data.decode() if text else data
