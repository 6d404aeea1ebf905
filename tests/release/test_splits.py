from collections import Counter

import polars as pl

from classmill.release.splits import assign_splits, draw_sample


def assign(names, earlier=(), ids=None):
    ids = dict.fromkeys(names) | (ids or {})
    splits = assign_splits(dict.fromkeys(names, 1), ids, list(earlier))
    sources = [{"repository_name": n, "github_id": ids[n], "split": s} for n, s in splits.items()]
    return splits, {"metrics_source": "classmill", "sources": sources}


def test_shares_are_90_5_and_5_and_do_not_depend_on_the_other_repositories():
    names = [f"owner/r{number}" for number in range(4000)]
    splits, _ = assign(names)
    assert {k: round(n / 200) * 5 for k, n in Counter(splits.values()).items()} == {
        "train": 90,
        "validation": 5,
        "test": 5,
    }
    assert assign(names[::2])[0].items() <= splits.items()


def test_a_small_corpus_has_every_split_and_keeps_them_as_it_grows():
    assert assign(["a/only"])[0] == {"a/only": "train"}
    names = [f"owner/r{number}" for number in range(60)]
    small, first = assign(names[:3], ids={names[0]: 7})
    assert sorted(small.values()) == ["test", "train", "validation"]
    _, without_them = assign(names[3:], [first])
    assert small.items() <= assign(names, [first, without_them])[0].items()
    renamed, _ = assign(["new/name", *names[1:]], [first], {"new/name": 7})
    assert renamed["new/name"] == small[names[0]]


def test_the_sample_is_seeded_and_equal_by_tier():
    tiers = ["full"] * 20 + ["partial"] * 200 + ["none"] * 200
    kept = pl.DataFrame({"class_id": list(map(str, range(420))), "doc_tier": tiers})
    for size, each in (30, 10), (300, 20):
        drawn = Counter(tiers[int(one)] for one in draw_sample(kept, size, 0, set))
        assert drawn == dict.fromkeys(tiers, each)
    assert (
        draw_sample(kept, 30, 0, set)
        == draw_sample(kept.reverse(), 30, 0, set)
        != draw_sample(kept, 30, 1, set)
    )
