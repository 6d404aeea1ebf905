"""`classmill bench export`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from classmill.cli import flags, options, output
from classmill.core.errors import UsageError


class FileFormat(StrEnum):
    CLASSEVAL = "classeval"
    CLASSEVAL_PRO = "classeval-pro"


def export(
    settings: flags.StoreSettings,
    benchmark: options.BenchmarkArgument,
    out: Annotated[Path, Option(metavar="FILE", help="A .json or .jsonl file.")],
    form: Annotated[FileFormat, Option("--as", help="Whose format.")] = FileFormat.CLASSEVAL,
    as_json: options.JsonOption = False,
) -> None:
    """Write a benchmark for another harness."""
    from classmill.problems.benchmarks import open_benchmark
    from classmill.problems.formats.classeval_pro import as_classeval_pro, needs_more_than_methods
    from classmill.problems.formats.files import write_benchmark
    from classmill.problems.formats.seals import sealed_record

    if out.suffix.lower() not in (".json", ".jsonl"):
        raise UsageError(f"--out: {out} is not a .json or .jsonl file.")
    output.refuse_overwriting(out, Path(benchmark))
    _, found = open_benchmark(settings, benchmark, output.note)
    if any(problem.project for problem in found.problems):
        raise UsageError(
            f"--as {form.value} cannot hold {found.name}, whose problems run in their projects. "
            "Take prompts from `classmill bench show` or `generate`, score answers with "
            "`classmill eval`, and share the store."
        )
    problems, is_pro = found.problems, form == FileFormat.CLASSEVAL_PRO
    write_benchmark(list(map(as_classeval_pro if is_pro else sealed_record, problems)), out)
    if is_pro and (count := sum(map(needs_more_than_methods, problems))):
        output.note(
            f"Warning: in {output.count_of(count, 'problem')}, an answer must repeat given code, "
            "such as a base class. Asked one method at a time, a model cannot. "
            "For those strategies, use ClassEval's format."
        )
    if as_json:
        output.print_json({"benchmark": found.name, "problems": len(problems), "path": str(out)})
    else:
        output.say(f"Wrote {output.count_of(len(problems), 'problem')} to {out}.")
