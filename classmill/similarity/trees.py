"""TSED, the similarity of two syntax trees: as OpenClassGen computes it, and corrected."""

import re
import warnings
from functools import cache, lru_cache

import tree_sitter
import tree_sitter_python

from classmill.core.textfiles import encodable
from classmill.similarity.distance import Tree, edit_distance

MOST_NODES = 20_000
_MOST_CELLS = 60_000_000  # two tables of 4 bytes each
_MOST_STEPS = 5_000_000_000
_PAPER_WEIGHT = 0.33333
_LAYOUT = frozenset([*"()[]{},:;.", "comment", "line_continuation", "string_end"])


@cache
def _parser() -> tree_sitter.Parser:
    # The paper's version of the grammar hands itself over in a way that is now frowned on.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return tree_sitter.Parser(tree_sitter.Language(tree_sitter_python.language()))


@lru_cache(maxsize=8)
def _root(code: str) -> tree_sitter.Node | None:
    root = _parser().parse(encodable(code).encode()).root_node
    return root if root.descendant_count <= MOST_NODES else None


@lru_cache(maxsize=8)
def paper_tree(code: str) -> Tree | None:
    """The paper's tree, from the S-expression: a group's label is its last bare word."""
    if (root := _root(code)) is None:
        return None
    tree, open_nodes = Tree([], []), []
    # A missing or unexpected token is quoted, and may itself be a parenthesis.
    for token in re.findall(r""""[^ ]+?"|'[^ ]+?'|[()]|[^\s()]+""", str(root)):
        if token == "(":
            open_nodes.append(len(tree.labels))
            tree.labels.append("")
            tree.sizes.append(0)
        elif token == ")" and open_nodes:
            tree.sizes[open_nodes[-1]] = len(tree.labels) - open_nodes[-1]
            open_nodes.pop()
        elif open_nodes:
            tree.labels[open_nodes[-1]] = token
    return tree


def _is_docstring(node: tree_sitter.Node) -> bool:
    is_statement = node.type == "expression_statement" and node.named_child_count == 1
    return is_statement and node.named_children[0].type in ("string", "concatenated_string")


@lru_cache(maxsize=8)
def _corrected_tree(code: str) -> Tree | None:
    """Leaves have their text, and keywords and operators are part of their node's label."""
    if (root := _root(code)) is None:
        return None
    tree, parents = Tree([], []), list[int]()
    pending = [(root, 0)]
    while pending:
        node, parent = pending.pop()
        children = [one for one in node.children if one.type not in _LAYOUT]
        text = (node.text or b"").decode(errors="replace") if node is not root else ""
        if node.type == "string_start":
            label = text.rstrip("\"'").lower()  # its prefix; which quotes it has is layout
        elif node.type == "string_content" or not node.child_count:
            label, children = f"{node.type} {text}", []
        else:
            label = " ".join([node.type, *(one.type for one in children if not one.is_named)])
        if label:
            named = [one for one in children if one.is_named and not _is_docstring(one)]
            pending += [(one, len(parents)) for one in reversed(named)]
            tree.labels.append(label.rstrip())
            tree.sizes.append(1)
            parents.append(parent)
    for number in range(len(parents) - 1, 0, -1):
        tree.sizes[parents[number]] += tree.sizes[number]
    return tree


def _similarity(first: Tree | None, second: Tree | None, weight: float) -> float | None:
    if first is None or second is None or len(first.sizes) * len(second.sizes) > _MOST_CELLS:
        return None
    if (distance := edit_distance(first, second, _MOST_STEPS)) is None:
        return None
    return max(1 - weight * distance / max(len(first.sizes), len(second.sizes)), 0.0)


def tsed(reference: str, candidate: str) -> float | None:
    return _similarity(paper_tree(reference), paper_tree(candidate), _PAPER_WEIGHT)


def tsed_corrected(reference: str, candidate: str) -> float | None:
    first, second = _corrected_tree(reference), _corrected_tree(candidate)
    if first and second and 1 in (len(first.sizes), len(second.sizes)):
        return 0.0  # all that an empty text shares is the root
    return _similarity(first, second, 1)
