"""A folder for each problem, in Harbor's layout for a task."""

import json
import re
import shlex
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from classmill.adapters.grading import Grading
from classmill.adapters.shell import archive_of
from classmill.adapters.workspace import Workspace, Workspaces, emptied_project
from classmill.core.errors import UsageError
from classmill.core.settings import Settings
from classmill.core.threads import Fanned
from classmill.environments.declarations import Declarations
from classmill.environments.project import VERSION_VARIABLES
from classmill.harness.edited import path_of, position_of
from classmill.harness.inside.lookout import STACK
from classmill.problems.benchmarks import Benchmark
from classmill.problems.needs import needed_modules
from classmill.problems.problem import Problem
from classmill.sandbox.session import BOOTSTRAP, VARIABLES, sources_of
from classmill.scoring.protocols import expected_tests
from classmill.scoring.trials import Trial
from classmill.store.files import new_folder
from classmill.store.results import Row

_APP, _BUILT = "/app", "/built.txt"
_LEAST_SECONDS = 60  # for a group of tests, which has no warm process and no bytecode there
_SOLVE = '#!/bin/sh\ncp "$(dirname "$0")/reference.py" {target}\n'
_TEST = "#!/bin/sh\ncd /\nexec env {variables} python -s -B /tests/verify.py < /tests/verify.json\n"
_STANDARD = ("unittest.mock", "asyncio")


def export_harbor(
    grading: Grading,
    settings: Settings,
    benchmark: Benchmark,
    out: Path,
    base_image: str,
    has_network: bool,
    show: Callable[[int, int], None],
) -> Row:
    """A problem whose reference fails here is left out, by name."""
    if not re.fullmatch(r"[\w./:@{}-]+", base_image):
        raise UsageError(f"--base-image: {base_image!r} is not the name of an image.")
    with new_folder(out) as folder:
        faults = grading.faults(one.task_id for one in benchmark.problems)
        problems = [one for one in benchmark.problems if one.task_id not in faults]
        workspaces, names = Workspaces(grading, settings, problems), dict(_folder_names(problems))

        def write(problem: Problem) -> None:
            task = _Task(workspaces.of(problem), grading.trial(problem.task_id), base_image)
            for path, data in task.files(benchmark, has_network).items():
                (file := folder / names[problem.task_id] / path).parent.mkdir(
                    parents=True, exist_ok=True
                )
                file.write_bytes(
                    data.encode(errors="backslashreplace") if isinstance(data, str) else data
                )
                file.chmod(0o755 if path.endswith(".sh") else 0o644)

        folder.mkdir()
        for done, _ in enumerate(Fanned(write, problems, settings.worker_count), 1):
            show(done, len(problems))
    return {
        "benchmark": benchmark.name,
        "problems": len(problems),
        "path": str(out),
        "left_out": faults,
    }


def _folder_names(problems: list[Problem]) -> Iterator[tuple[str, str]]:
    """Docker names an image after the folder, and has few characters for that."""
    taken = set()
    for number, problem in enumerate(problems):
        name = re.sub(r"[^a-z0-9]+", "-", problem.task_id.lower()).strip("-")[-100:] or "task"
        taken.add(name := f"{name}-{number}" if name in taken else name)
        yield problem.task_id, name


class _Task:
    def __init__(self, workspace: Workspace, trial: Trial, base_image: str) -> None:
        self._workspace, self._problem, self._trial = workspace, workspace.problem, trial
        self._project, described = workspace.environment, trial.harness.environment
        self._image = base_image.replace("{version}", described.python_version.rpartition(".")[0])
        has_needs = self._project or set(needed_modules(self._problem)).difference(_STANDARD)
        pins = (one.rpartition("-") for one in described.packages if has_needs)
        self._lock = (
            self._project.blueprint.lock
            if self._project
            else [f"{n}=={v}" for n, _, v in pins if n != "pip"]
        )

    def files(self, benchmark: Benchmark, has_network: bool) -> dict[str, str | bytes]:
        problem, project, path = self._problem, self._project, path_of(self._problem)
        given = archive_of(self._workspace.files.values())
        whole = archive_of(emptied_project(problem, project).values()) if project else given
        variables = shlex.join(f"{k}={v}" for k, v in (VARIABLES | {"PYTHONHASHSEED": "0"}).items())
        requirements = "".join(f"{one}\n" for one in self._lock)
        return {
            "instruction.md": f"The project is in {_APP}.\n\n{self._workspace.task}\n",
            "task.toml": self._settings(benchmark, has_network),
            "environment/Dockerfile": self._dockerfile(),
            "environment/requirements.txt": requirements,
            "environment/project.tar": given,
            "solution/reference.py": project.tree[path] if project else problem.solution_code,
            "solution/solve.sh": _SOLVE.format(target=shlex.quote(f"{_APP}/{path}")),
            "tests/Dockerfile": f"{self._dockerfile()}COPY . /tests/\n",
            "tests/requirements.txt": requirements,
            "tests/project.tar": whole,
            "tests/verify.py": BOOTSTRAP.lstrip(),
            "tests/verify.json": json.dumps(self._verifying()) + "\n",
            "tests/test.sh": _TEST.format(variables=variables),
        }

    def _dockerfile(self) -> str:
        """The layer with the packages is the same for all problems of a repository."""
        lines = [f"FROM {self._image}", "ENV PYTHONDONTWRITEBYTECODE=1", "COPY requirements.txt /"]
        install = "python -m pip install --no-cache-dir --no-deps"
        lines += [f"RUN {install} --requirement /requirements.txt"] if self._lock else []
        lines += [f"ADD project.tar {_APP}/", f"WORKDIR {_APP}"]
        if self._project:
            declared = Declarations(self._project.tree, self._project.blueprint.root)
            root = f"{_APP}/{self._project.blueprint.root}"
            # In this form no shell reads a name or a version that the project has chosen.
            if declared.is_installable:
                versions = (f"{name}={declared.version}" for name in VERSION_VARIABLES)
                lines.append(
                    f"RUN {json.dumps(['env', *versions, *install.split(), '--editable', root])}"
                )
            else:
                lines.append(f"ENV PYTHONPATH={json.dumps(f'{root}src:{root}')}")
            lines.append(f"RUN find {_APP} -type f -print0 > {_BUILT}")
        return "\n".join([*lines, ""])

    def _settings(self, benchmark: Benchmark, has_network: bool) -> str:
        provenance = self._problem.provenance
        about = {
            "benchmark": benchmark.name,
            "benchmark_hash": benchmark.hash,
            "task_id": self._problem.task_id,
        }
        about |= {
            "repository": provenance.repository_name or "",
            "license": provenance.license or "",
        }
        # With a network, an agent could download the package that it is asked to write.
        network = {} if has_network else {"network_mode": "no-network"}
        tables: dict[str, dict[str, Any]] = {
            "": {"schema_version": "1.4", "artifacts": [f"{_APP}/{path_of(self._problem)}"]},
            "[metadata]": about,
            "[agent]": {"timeout_sec": 1800.0, **network},
            "[verifier]": {"timeout_sec": 1800.0, "environment_mode": "separate", **network},
            "[environment]": {"build_timeout_sec": 1800.0},
        }
        lines = (
            "\n".join(
                [name, *(f"{k} = {json.dumps(v, ensure_ascii=False)}" for k, v in own.items())]
            )
            for name, own in tables.items()
        )
        return "\n\n".join(lines).lstrip() + "\n"

    def _verifying(self) -> dict[str, Any]:
        trial, project = self._trial, self._project
        limits = {
            k: max(v, _LEAST_SECONDS) for k, v in trial.protocol.limits(trial.reference).items()
        }
        program, job = trial.harness.portable_job(limits)
        runs = [trial.reference[name] for name in limits]
        tests = [test for run in runs for test in expected_tests(run)]
        seen = {
            what for run in runs for one in run["outcomes"].values() for what in one.get("seen", ())
        }
        return {
            "modules": sources_of(program) | sources_of("adapters.inside.verifying"),
            "program": program.rpartition(".")[2],
            "job": job | {"seed": 0},
            "limits": trial.harness.environment.limits._replace(output_mib=256)._asdict(),
            "expected": tests if project else [test.partition(".")[2] for test in tests],
            "allowed": sorted({STACK, *seen}),
            "class_name": self._problem.class_name,
            "position": position_of(self._problem),
            "path": path_of(self._problem),
            "root": project and project.blueprint.root,
            "folder": _APP,
            "archive": "/tests/project.tar",
            "built": _BUILT,
            "reward": "/logs/verifier/reward.txt",
        }
