"""Longest paths in graphs that may hold cycles."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)


def components(edges: Mapping[Node, Sequence[Node]]) -> Iterator[list[Node]]:
    """Strongly connected components, each after all that it points to (Tarjan, no recursion)."""
    order: dict[Node, int] = {}
    lowest: dict[Node, int] = {}  # holds only the nodes whose component is still open
    unfinished: list[Node] = []
    for root in edges:
        if root in order:
            continue
        path = [(root, iter(edges[root]), len(unfinished))]
        lowest[root] = order[root] = len(order)
        unfinished.append(root)
        while path:
            node, successors, position = path[-1]
            for successor in successors:
                if successor not in order:
                    lowest[successor] = order[successor] = len(order)
                    path.append((successor, iter(edges.get(successor, ())), len(unfinished)))
                    unfinished.append(successor)
                    break
                if successor in lowest:
                    lowest[node] = min(lowest[node], lowest[successor])
            else:
                path.pop()
                if lowest[node] < order[node]:
                    parent = path[-1][0]
                    lowest[parent] = min(lowest[parent], lowest[node])
                    continue
                component = unfinished[position:]
                del unfinished[position:]
                for member in component:
                    del lowest[member]
                yield component


def longest_chain(edges: Mapping[Node, Sequence[Node]]) -> int:
    """Edges on the longest path. Each node of a cycle is passed once."""
    nodes_below: dict[Node, int] = {}
    for component in components(edges):
        below = [nodes_below.get(to, 0) for node in component for to in edges.get(node, ())]
        nodes_below.update(dict.fromkeys(component, len(component) + max(below, default=0)))
    return max(nodes_below.values(), default=1) - 1
