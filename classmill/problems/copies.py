"""The files that hold a problem's reference, which are empty for a solver and for its answer."""

from collections.abc import Mapping

from classmill.problems.problem import InProject
from classmill.sources.readings import letters_of
from classmill.sources.trees import ProjectTree

_SHORTEST_TELLING, _FEWEST_TELLING, _SHARE_OF_A_COPY = 10, 4, 0.6


def copies_of(home: InProject, tree: Mapping[str, bytes]) -> list[str]:
    """From the environment's folder. Mining has found those in Python files and in packages."""
    found = set(home.copies)
    files = tree.code_in_other_files if isinstance(tree, ProjectTree) else {}
    for hole in home.cut.holes:
        hidden = letters_of(hole.code) - letters_of(hole.stub)
        telling = {line for line in hidden if len(line) >= _SHORTEST_TELLING}
        if len(telling) >= _FEWEST_TELLING:
            found.update(
                f"tree/{path}"
                for path, lines in files.items()
                if len(telling & lines) >= _SHARE_OF_A_COPY * len(telling)
            )
    return sorted(found)
