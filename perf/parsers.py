"""What it costs each parser to give Python a tree and visit every node of it."""

import ast
import gc
from collections.abc import Callable

import libcst
import tree_sitter
import tree_sitter_python

from perf.extraction import cpu_of
from perf.real_code import packages, read_files

_TREE_SITTER = tree_sitter.Parser(tree_sitter.Language(tree_sitter_python.language()))


def _with_ast(data: bytes) -> list[object]:
    nodes: list[object] = [ast.parse(data)]
    for node in nodes:
        for value in vars(node).values():
            if type(value) is list:
                nodes += [one for one in value if isinstance(one, ast.AST)]
            elif isinstance(value, ast.AST):
                nodes.append(value)
    return nodes


def _with_tree_sitter(data: bytes) -> list[object]:
    """An `ast` node comes with its kind, line and name. Here each must be asked for."""
    nodes, facts = [_TREE_SITTER.parse(data).root_node], list[object]()
    for node in nodes:
        children = node.named_children
        facts.append((node.type, node.start_point, children or node.text))
        nodes += children
    return facts


def _with_libcst(data: bytes) -> None:
    libcst.parse_module(data).visit(libcst.CSTVisitor())


def main() -> None:
    [folder] = [folder for folder in packages() if folder.name.startswith("rich-")]
    files = list(read_files(folder).values())
    print(sum(len(data.splitlines()) for data in files), "lines")
    gc.disable()
    parsers: dict[str, Callable[[bytes], object]] = {
        "ast": _with_ast,
        "tree-sitter": _with_tree_sitter,
        "LibCST": _with_libcst,
    }
    costs = {name: min(cpu_of(one, files) for _ in range(2)) for name, one in parsers.items()}
    for name, cost in costs.items():
        print(f"{name:<12}{cost:6.2f} s{cost / costs['ast']:8.2f} times ast")


if __name__ == "__main__":
    main()
