"""The dataset card. It is a function of the manifest alone."""

from collections import Counter
from typing import Any

import yaml

from classmill.core.markdown import as_code, markdown_table
from classmill.core.textfiles import encodable
from classmill.store.release_schema import IMPORTED_CLASSES, RELEASE_TABLES
from classmill.store.releases import Release

_SIZES = ("n<1K", "1K<n<10K", "10K<n<100K", "100K<n<1M", "1M<n<10M", "10M<n<100M")
# The Hub refuses a large card.
_MOST_SOURCES, _MOST_LICENSES = 200, 50
_REASONS = {
    "license": "No licence, one that is not recognised, or one that is not allowed",
    "opt_out": "Its repository or owner asked to be left out",
    "secret": "It or its context holds what looks like a credential",
    "contaminated": "It matches the standard library or an excluded benchmark",
    "duplicate": "The same code as an earlier class",
    "near_duplicate": "Token Jaccard similarity of 0.85 or more to an earlier class",
}


def _header(release: Release) -> dict[str, Any]:
    # Files are named one by one, so nothing else in the folder is ever loaded.
    configs: dict[str, dict[str, list[str]]] = {}
    for file in release["files"]:
        if file["table"] is not None:
            splits = configs.setdefault(file["table"], {})
            splits.setdefault(file["split"] or "train", []).append(file["path"])
    digits = len(str(release["counts"]["classes"]))
    return {
        "pretty_name": f"classmill {release['name']}",
        "license": "other",
        "license_name": "per-class",
        "language": ["code"],
        "tags": ["code", "python", "class-level"],
        "task_categories": ["text-generation"],
        "size_categories": [_SIZES[min(max(digits - 3, 0), len(_SIZES) - 1)]],
        "configs": [
            {
                "config_name": table,
                **({"default": True} if table == "classes" else {}),
                "data_files": [{"split": name, "path": paths} for name, paths in splits.items()],
            }
            for table, splits in configs.items()
        ],
    }


def _screening(release: Release) -> list[str]:
    counts, sources = release["counts"], [one for one in release["sources"] if one["licenses"]]
    licenses: Counter[str] = Counter()
    for source in sources:
        licenses.update(source["licenses"])
    sources.sort(key=lambda one: -sum(one["licenses"].values()))
    return [
        "## Screening",
        f"Of {counts['chosen']:,} chosen classes, these were left out. The table `dropped` "
        "lists them. The screens are automatic, and can miss a licence or a secret.",
        markdown_table(
            ["Reason", "Classes", "Meaning"],
            ([f"`{name}`", f"{n:,}", _REASONS[name]] for name, n in counts["dropped"].items()),
        ),
        "## Licences and attribution",
        "Each class belongs to its authors, under the licence in its `license` column. Their "
        "copyright notices and licence texts are in its source, at that revision, and apply to any "
        "use of the class. `sources` in `manifest.json` lists every source, and the "
        f"{min(len(sources), _MOST_SOURCES):,} largest of the {len(sources):,} are below.",
        markdown_table(
            ["Licence", "Classes"],
            ([as_code(k), f"{n:,}"] for k, n in licenses.most_common(_MOST_LICENSES)),
        ),
        markdown_table(
            ["Source", "Address", "Revision", "Licences", "Classes", "Split"],
            (
                [
                    as_code(one["repository_name"]),
                    as_code(one["url"]) if one["url"] else "",
                    as_code(one["revision"]),
                    ", ".join(map(as_code, list(one["licenses"])[:5])),
                    f"{sum(one['licenses'].values()):,}",
                    one["split"],
                ]
                for one in sources[:_MOST_SOURCES]
            ),
        ),
    ]


def card_of(release: Release) -> bytes:
    counts, is_ours = release["counts"], release["metrics_source"] == "classmill"
    table = RELEASE_TABLES["classes"] if is_ours else IMPORTED_CLASSES
    origin = (
        "Splits are by repository. The subset `sample` has equal numbers from each tier."
        if is_ours
        else "This is a copy of OpenClassGen, by Rahman, Khatoonabadi and Shihab, with the metrics "
        "as they published them. It was not screened for licences, secrets or duplicates."
    )
    settings = {**release["settings"], **release["versions"]}
    parts = [
        f"---\n{yaml.safe_dump(_header(release), sort_keys=False)}---",
        f"# {release['name']}",
        f"{counts['classes']:,} Python classes from {counts['repositories']:,} repositories, each "
        f"with its skeleton, documentation tier and 27 static metrics. {origin}",
        markdown_table(["Split", "Classes"], ([k, f"{n:,}"] for k, n in counts["splits"].items())),
        markdown_table(["Tier", "Classes"], ([k, f"{n:,}"] for k, n in counts["tiers"].items())),
        *(_screening(release) if is_ours else ()),
        "## Columns",
        markdown_table(
            ["Column", "Type", "Meaning"],
            ([f"`{one.name}`", one.type, one.meaning] for one in table.columns),
        ),
        "## Settings and versions",
        "`manifest.json` has these too, with the checksum of every file.",
        markdown_table(["Name", "Value"], ([k, as_code(v)] for k, v in settings.items())),
    ]
    return encodable("\n\n".join(parts) + "\n").encode()
