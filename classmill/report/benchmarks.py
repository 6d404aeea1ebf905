"""The section on benchmarks."""

from classmill.report import charts
from classmill.report.blocks import Block, Part, Queries, QueryResult, Row, Section, count, percent

_MEANS = ("branch_coverage", "line_coverage", "mutation_score")


def _checked(row: Row) -> str:
    if row["checked"]:
        return f"{row['proven']:,} of {row['checked']:,}"
    return "not checked" if row["with_tests"] else "no tests"


def benchmarks_section(ask: Queries) -> Section:
    if not (listed := ask("benchmarks")).rows:
        commands = ["classmill bench import classeval", "classmill bench mine mined --count 50"]
        return Section(
            "Benchmarks", [], "There is no benchmark yet. Import one, or mine one:", commands
        )
    heading = ["Benchmark", "Origin", "Problems", "Branches, %", "Lines, %", "Mutants, %", "Proven"]
    rows = [
        [
            r["benchmark"],
            r["origin"],
            count(r["problems"]),
            *(percent(r[n]) for n in _MEANS),
            _checked(r),
        ]
        for r in listed.rows
    ]
    caption = (
        "The mean shares that a problem's tests cover and catch, as measured when it was made. "
        "Proven: by `classmill bench check`, its reference passes and its skeleton fails."
    )
    parts = [
        Part(
            blocks=[
                Block("benchmarks", "Proof", caption, listed, table=[heading, *rows], is_wide=True)
            ]
        )
    ]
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
        blocks.append(
            Block(f"{name}-proof", "Strength of the tests", "A dot for each problem.", proof, svg)
        )
    if broken.rows:
        table = [
            ["Problem", "Fault", "Cause"],
            *([r["task_id"], r["kind"], r["cause"]] for r in broken.rows),
        ]
        blocks.append(
            Block(f"{name}-broken", "Broken problems", "", broken, table=table, is_wide=True)
        )
    return blocks
