"""`classmill eval`."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from classmill.cli import flags, options, output
from classmill.cli.similarity import note_missing_extra


def eval_(
    settings: flags.ScoringSettings,
    benchmark: options.BenchmarkArgument,
    samples: Annotated[
        Path,
        Option(
            metavar="FILE",
            help="JSON Lines with task_id and completion or patch; ClassEval's; or Inspect's.",
        ),
    ],
    protocol: options.ProtocolOption = "strict",
    model: Annotated[
        str | None, Option(metavar="NAME", help="A label. Default: the file's own, or its name.")
    ] = None,
    strategy: Annotated[str | None, Option(metavar="NAME", help="A label.")] = None,
    cutoff: options.CutoffOption = None,
    written_after: options.WrittenAfterOption = None,
    include_edited: options.IncludeEditedOption = False,
    metrics: options.MetricsOption = None,
    seed: Annotated[int, Option(metavar="N", help="For random and for string hashes.")] = 0,
    cluster: options.ClusterOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Run a model's answers against a benchmark's tests, in a sandbox, and score them."""
    from classmill.cli.progress import counter
    from classmill.cli.scores import is_complete, note_omissions, print_run
    from classmill.flows.scoring import trial_runner
    from classmill.problems.benchmarks import open_benchmark
    from classmill.scoring.evaluation import evaluate
    from classmill.scoring.submission import ScoringOptions, make_submission

    scoring = ScoringOptions(protocol, cutoff, written_after, seed, metrics, include_edited)
    store, found = open_benchmark(settings, benchmark, output.note)
    scoring.runner = trial_runner(cluster, store, settings, protocol)
    submission = make_submission(found, samples, scoring, model, strategy)
    note_missing_extra(metrics, scoring.metrics)
    with counter(f"Scoring {samples.name}") as show:
        summary = evaluate(store, settings, submission, show)
    note_omissions(summary)
    output.print_result(summary, as_json, print_run)
    if not is_complete(summary):
        raise Exit(output.EXIT_INCOMPLETE)
