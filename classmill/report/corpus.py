"""The section on the corpus."""

from itertools import groupby
from operator import itemgetter

from classmill.report import charts
from classmill.report.blocks import Block, Part, Queries, QueryResult, Section


def _bars(name: str, title: str, caption: str, result: QueryResult) -> Block:
    label, amount = result.rows[0]
    svg = charts.bars(result.column(label), {amount: result.column(amount)})
    return Block(name, title, caption, result, svg)


def _histograms(name: str, title: str, result: QueryResult) -> Block:
    panels = {}
    for metric, rows in groupby(result.rows, itemgetter("metric")):
        label = metric.removeprefix("radon_").removeprefix("halstead_")
        panels[label] = [(row["start"], row["width"], row["classes"]) for row in rows]
    caption = "Classes by value. The last bar also holds the values above the 99th percentile."
    wide, narrow = (charts.histograms(panels, across) for across in charts.PANELS_ACROSS)
    return Block(name, title, caption, result, wide, narrow_svg=narrow)


def corpus_section(ask: Queries, is_store: bool, released: tuple[str, Queries] | None) -> Section:
    blocks = []
    funnel = ask("funnel") if is_store else None
    if funnel and funnel.rows[0]["count"]:
        caption = "Production classes are neither tests, vendored nor generated."
        blocks.append(_bars("funnel", "From files to classes", caption, funnel))
    if released:
        title = f"From the store to release {released[0]}"
        caption = "The classes left after each screen."
        blocks.append(_bars("release-funnel", title, caption, released[1]("release_funnel")))
    if not any((tiers := ask("tier_shares", "examples")).column("classes")):
        advice = "There are no classes yet. Build a corpus from packages, repositories or folders:"
        commands = ["classmill build pypi:attrs pypi:click"]
        return Section("Corpus", [Part(blocks=blocks)], advice, commands)
    shares = {
        "This corpus": tiers.column("percent"),
        "OpenClassGen": tiers.column("openclassgen_percent"),
    }
    labels = ["{doc_tier} ({classes:,})".format_map(row) for row in tiers.rows]
    svg = charts.bars(labels, shares, "{:.1f}%")
    caption = (
        "Whether all, some or none of a class and its methods have docstrings. "
        "In brackets, the classes of this corpus."
    )
    blocks.append(Block("tiers", "Documentation tiers", caption, tiers, svg))
    largest = ask("repositories")
    blocks.append(_bars("repositories", "The largest repositories", "Their classes.", largest))
    if "license" in ask.columns:  # the paper's own corpus has none of these
        caption = "Classes by the licence of their file. NOASSERTION is one that is not recognised."
        blocks.append(_bars("licenses", "Licences", caption, ask("licenses")))
        blocks += [_domains(ask("domains")), _growth(ask("growth"))]
    spread = ask("metrics")
    ours = spread.only(lambda row: not row["metric"].startswith("radon_"))
    radon = spread.only(lambda row: row["metric"].startswith("radon_"))
    blocks.append(_histograms("metrics", "The 27 metrics", ours))
    if radon.rows:
        blocks.append(_histograms("radon", "radon's measures", radon))
    elif is_store:
        caption = "None yet. Add them with `classmill refresh --radon`."
        blocks.append(Block("radon", "radon's measures", caption))
    return Section("Corpus", [Part(blocks=blocks)])


def _domains(result: QueryResult) -> Block:
    if result.column("domain") == ["no domain"]:
        caption = "No repository has one. They come from `classmill discover --domain all`."
        return Block("domains", "Domains", caption)
    return _bars("domains", "Domains", "Classes by the domain of their repository.", result)


def _growth(result: QueryResult) -> Block:
    if not result.rows:
        return Block("growth", "Growth", "No class has a date: plain folders have none.")
    svg = charts.timeline(result.column("month"), result.column("classes"))
    caption = "Classes by the earliest commit or upload at which they were seen. They may be older."
    return Block("growth", "Growth", caption, result, svg)
