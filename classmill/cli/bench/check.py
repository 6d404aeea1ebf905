"""`classmill bench check`."""

from typing import Annotated

from typer import Exit, Option

from classmill.cli import flags, options, output


def check(
    settings: flags.ScoringSettings,
    benchmark: options.BenchmarkArgument,
    repeats: Annotated[
        int,
        Option(min=1, max=1000, metavar="N", help="Runs of each reference, each with a new seed."),
    ] = 3,
    quick: Annotated[
        bool, Option("--quick", help="Do not look for free methods and hidden requirements.")
    ] = False,
    cluster: options.ClusterOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Prove that each reference passes its tests, and that each empty skeleton fails them."""
    from classmill.cli.progress import counter
    from classmill.flows.scoring import trial_runner
    from classmill.problems.benchmarks import open_benchmark
    from classmill.proving.check import check_benchmark

    store, found = open_benchmark(settings, benchmark, output.note)
    runner = trial_runner(cluster, store, settings)
    with counter(f"Checking {found.name}") as show:
        summary = check_benchmark(store, settings, found, repeats, show, not quick, runner)
    if any(fault["kind"] == "setup_fault" for fault in summary["faults"]):
        output.note(f"For missing packages: {output.command_line('bench', 'env', benchmark)}")
    if as_json:
        output.print_json(summary)
    else:
        where = f"Python {summary['python_version']}, sandbox {summary['sandbox']}"
        proven = f"{summary['proven']:,} of {output.count_of(summary['problems'], 'problem')}"
        output.say(f"{proven} proven, with {output.count_of(repeats, 'seed')} ({where})")
        rows = [(one["task_id"], f"{one['kind']}: {one['cause']}") for one in summary["faults"]]
        rows += [
            (task_id, f"no fault, but a test class takes {seconds} s. Only strict allows for that")
            for task_id, seconds in summary["slow"].items()
        ]
        rows += [(w["task_id"], f"warning, {w['kind']}: {w['cause']}") for w in summary["warnings"]]
        output.print_rows(*rows)
    if not summary["passed"]:
        raise Exit(output.EXIT_FAILED)
