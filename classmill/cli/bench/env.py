"""`classmill bench env`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from classmill.cli import flags, options, output
from classmill.core.errors import UsageError
from classmill.core.settings import Settings
from classmill.store.store import Store

if TYPE_CHECKING:
    from classmill.problems.benchmarks import Benchmark


def env(
    settings: Annotated[flags.StoreSettings, flags.SANDBOX],
    benchmark: options.BenchmarkArgument,
    out: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Default: in the cache, where eval and check look for it."),
    ] = None,
    python: Annotated[
        str | None, Option(metavar="PATH", help="The Python to make it from. Default: ours.")
    ] = None,
    packages: Annotated[
        list[str] | None,
        Option("--package", metavar="REQUIREMENT", help="Install this too. Repeatable."),
    ] = None,
    image: Annotated[
        str | None, Option(metavar="NAME", help="Build a Docker image, and not a folder.")
    ] = None,
    base_image: Annotated[
        str | None, Option(metavar="NAME", help="Build that on this image, not Python 3.12's.")
    ] = None,
    as_json: options.JsonOption = False,
) -> None:
    """Install the packages that a benchmark's tests need, apart from classmill's own."""
    from classmill.cli.progress import status_line
    from classmill.environments.environment import DEFAULT_IMAGE, default_folder, own_python
    from classmill.environments.installing import fill_folder, make_folder, make_image, wanted_for
    from classmill.environments.tools import tools_for
    from classmill.problems.benchmarks import open_benchmark
    from classmill.problems.needs import needed_modules
    from classmill.sandbox.interpreter import find_interpreter

    if (image or base_image) and (out or python):
        raise UsageError("--image and --base-image do not go with --out or --python.")
    if not (image or out or python) and (base_image or sys.platform != "linux"):
        image = DEFAULT_IMAGE
    store, found = open_benchmark(settings, benchmark, output.note)
    if any(problem.home.environment_id for problem in found.problems):
        if out or python or packages or base_image or image:
            raise UsageError(f"{found.name} has a lock for each project, so it takes no such flag.")
        _of_projects(store, settings, found, as_json)
        return
    imported = (name for problem in found.problems for name in needed_modules(problem))
    wanted, failures = wanted_for(imported, packages or ()), {}
    folder = None if image else (out or default_folder(settings)).absolute()
    with status_line(f"Making {image or folder}") as tell:
        if folder is None:
            make_image(str(image), base_image, wanted, tell)
        else:
            base = find_interpreter(python or own_python()).executable
            make_folder(folder, base, replace=python is not None)
            if wanted.requirements:
                tools = tools_for(folder, settings, output.note)
                failures = fill_folder(folder, wanted, tools, tell)
    for what, cause in failures.items():
        output.note(f"Not installed: {what}: {cause}")
    if unknown := [] if packages else wanted.unknown_modules:
        output.note(f"Add --package for these modules, which we do not know: {', '.join(unknown)}")
    made = {"python": folder and str(folder / "bin/python"), "image": image}
    summary = {**made, **wanted._asdict(), "failures": failures}
    text = f"Made {image or folder}, for {output.count_of(len(wanted.requirements), 'package')}."
    place = ["--image", image] if image else ["--python", str(out)] if out else []
    following = output.suggestion("bench", "check", benchmark, *place)
    output.say_result(summary, as_json, text, following)
    if failures or unknown:
        raise Exit(output.EXIT_INCOMPLETE)


def _of_projects(store: Store, settings: Settings, benchmark: "Benchmark", as_json: bool) -> None:
    from classmill.cli.progress import counter
    from classmill.proving.check import setup_faults

    with counter(f"Making the environments of {benchmark.name}") as show:
        faults = setup_faults(store, settings, benchmark, show)
    failures = {name: cause for name, cause in faults.items() if cause}
    for name, cause in failures.items():
        output.note(f"Not installed: {name}: {cause}")
    made = len(faults) - len(failures)
    text = f"{made:,} of {output.count_of(len(faults), 'environment')} ready."
    following = output.suggestion("bench", "check", benchmark.name)
    output.say_result({"environments": made, "failures": failures}, as_json, text, following)
    if failures:
        raise Exit(output.EXIT_INCOMPLETE)
