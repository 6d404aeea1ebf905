"""Check the model's plan of which method depends on which, and order the methods by it."""

from typing import Any, NamedTuple

from classmill.answers.replies.parts import json_objects
from classmill.extract.graphs import components

_LISTS = ("dependencies", "depends_on", "deps")


class MethodPlan(NamedTuple):
    dependencies: dict[str, list[str]]
    levels: dict[str, int]  # 0 depends on nothing

    def text(self, is_top_down: bool) -> str:
        order = sorted(self.levels, key=lambda name: self.levels[name] * (-1 if is_top_down else 1))
        used = {name: ", ".join(own) for name, own in self.dependencies.items() if own}
        uses = {name: f", which depends on {names}" for name, names in used.items()}
        return "\n".join(f"{n}. {name}{uses.get(name, '')}" for n, name in enumerate(order, 1))


def _bare(name: str) -> str:
    return name.partition("(")[0].rpartition(".")[2].strip(" `")


def _edges(found: dict[str, Any], methods: list[str]) -> dict[str, list[str]]:
    """What each method depends on. The map may stand under one key, or give each an object."""
    if len(found) == 1 and _bare(key := next(iter(found))) not in methods:
        found = found[key] if isinstance(found[key], dict) else {}
    edges = {}
    for name, value in found.items():
        if isinstance(value, dict):
            value = next((value[one] for one in _LISTS if one in value), None)  # noqa: PLW2901
        if isinstance(value, list) and all(isinstance(one, str) for one in value):
            edges[_bare(name)] = list(map(_bare, value))
    return edges


def plan_in(reply: str, methods: list[str]) -> tuple[MethodPlan | None, list[str]]:
    """The plan, mended, and what was wrong with it."""
    readings = reply.replace("'", '"'), reply  # it may be a Python dictionary
    candidates = [_edges(found, methods) for text in readings for found in json_objects(text)]
    edges = next((one for one in reversed(candidates) if one.keys() & set(methods)), None)
    if edges is None:
        return None, ["plan_unreadable"]
    named = {*edges, *(name for own in edges.values() for name in own)} - {"__init__"}
    known = {
        name: [one for one in dict.fromkeys(edges.get(name, ())) if one in methods and one != name]
        for name in methods
    }
    levels: dict[str, int] = {}
    for group in (groups := list(components(known))):
        below = [levels[one] for name in group for one in known[name] if one not in group]
        levels |= dict.fromkeys(group, max(below, default=-1) + 1)
    found = {
        "plan_unknown_method": named - set(methods),
        "plan_missing_method": set(methods) - {"__init__", *edges},
        "plan_cycle": len(groups) < len(known),
    }
    faults = [name for name, is_found in found.items() if is_found]
    return MethodPlan(known, {name: levels[name] for name in methods}), faults
