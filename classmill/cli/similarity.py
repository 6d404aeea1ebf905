"""`classmill similarity`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument

from classmill.cli import flags, options, output


def note_missing_extra(asked: str | None, chosen: list[str]) -> None:
    from classmill.similarity.scorer import install_advice

    if asked is None and "tsed" not in chosen:
        output.note(install_advice("tsed"))


def similarity(
    settings: flags.StoreSettings,
    pairs: Annotated[
        Path, Argument(metavar="PAIRS.jsonl", help="Records with a reference and a candidate.")
    ],
    metrics: options.MetricsOption = None,
) -> None:
    """Score how alike pairs of classes are, and print one JSON line for each."""
    from statistics import fmean

    from classmill.cli.progress import counter
    from classmill.core.jsonfiles import read_records, text_field
    from classmill.similarity.scorer import METRICS, Scorer, choose_metrics

    chosen, records = choose_metrics(metrics), read_records(pairs, "pair")
    note_missing_extra(metrics, chosen)
    texts = [
        (text_field(record, "reference", place), text_field(record, "candidate", place))
        for place, record in records
    ]
    scorer, rows = Scorer(chosen, settings.codebert_model), []
    # A score in the file is dropped, or it would pass for one of ours.
    not_labels = ("reference", "candidate", *METRICS)
    with counter(f"Scoring {pairs.name}", is_hidden=sys.stdout.isatty()) as show:
        for (_, record), pair in zip(records, texts, strict=True):
            labels = {name: value for name, value in record.items() if name not in not_labels}
            rows.append(scorer.scores(*pair))
            output.print_json(labels | rows[-1])
            show(len(rows), len(texts))
    for name in chosen:
        values = [value for row in rows if (value := row[name]) is not None]
        mean = f"{fmean(values):.4f}" if values else "none"
        output.note(f"Mean {name}: {mean}, over {len(values):,} of {len(rows):,} pairs")
