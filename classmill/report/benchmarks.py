"""The section on benchmarks."""

from classmill.report import charts
from classmill.report.blocks import Block, Part, Queries, QueryResult, Row, Section, count, percent

_MEANS = ("branch_coverage", "line_coverage", "mutation_score")


def _proof_cells(row: Row) -> list[str]:
    unchecked = "not checked" if row["with_tests"] else "no tests"
    proven = f"{row['proven']:,} of {row['checked']:,}" if row["checked"] else unchecked
    means = (percent(row[name]) for name in _MEANS)
    return [row["benchmark"], row["origin"], count(row["problems"]), *means, proven]


def benchmarks_section(ask: Queries) -> Section:
    if not (listed := ask("benchmarks")).rows:
        commands = ["classmill bench import classeval", "classmill bench mine mined --count 50"]
        advice = "There is no benchmark yet. Import one, or mine one:"
        return Section("Benchmarks", [], advice, commands)
    heading = ["Benchmark", "Origin", "Problems", "Branches, %", "Lines, %", "Mutants, %", "Proven"]
    table = [heading, *map(_proof_cells, listed.rows)]
    caption = (
        "The mean shares that a problem's tests cover and catch, as measured when it was made. "
        "Proven: by `classmill bench check`, its reference passes and its skeleton fails."
    )
    parts = [Part(blocks=[Block("benchmarks", "Proof", caption, listed, table=table)])]
    results = [ask(name) for name in ("benchmark_funnel", "benchmark_proof", "broken_problems")]
    for name in listed.column("benchmark"):
        if blocks := _details(name, *(result.where(benchmark=name) for result in results)):
            parts.append(Part(name, blocks=blocks))
    return Section("Benchmarks", parts)


def _details(
    name: str, funnel: QueryResult, proof: QueryResult, broken: QueryResult
) -> list[Block]:
    blocks = []
    if funnel.rows:
        labels = [
            f"{r['step']} (removed {r['removed']:,})" if r["removed"] else r["step"]
            for r in funnel.rows
        ]
        svg = charts.bars(labels, {"left": funnel.column("remaining")})
        caption = "What is left after each step. The table rejected_problems has each reason."
        blocks.append(Block(f"{name}-funnel", "Rejections", caption, funnel, svg))
    if proof.rows:
        points = [(row["branch_coverage"], row["mutation_score"]) for row in proof.rows]
        svg = charts.scatter(points, "Branches covered", "Mutants caught")
        caption = "A dot for each problem."
        blocks.append(Block(f"{name}-proof", "Strength of the tests", caption, proof, svg))
    if broken.rows:
        faults = ([r["task_id"], r["kind"], r["cause"]] for r in broken.rows)
        table = [["Problem", "Fault", "Cause"], *faults]
        blocks.append(Block(f"{name}-broken", "Broken problems", "", broken, table=table))
    return blocks
