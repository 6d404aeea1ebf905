"""Whether a text is Python, on whichever interpreter is running."""

import ast
import warnings

from classmill.core.errors import UnreadableFileError
from classmill.extract.syntax.decode import normalise
from classmill.extract.syntax.parse import PARSING, parse


def parses(code: str) -> bool:
    with PARSING, warnings.catch_warnings(action="ignore"):
        try:
            return bool(parse(normalise(code)).body)
        except UnreadableFileError:
            return False


def compiles(code: str) -> bool:
    """Whether the code compiles, or parses if its syntax is newer than this interpreter."""
    with PARSING, warnings.catch_warnings(action="ignore"):
        try:
            compile(code, "skeleton", "exec", dont_inherit=True)
            return bool(code.strip())
        except RecursionError:
            return parses(code)
        except (SyntaxError, ValueError, MemoryError):
            pass
        try:
            ast.parse(code)
        except (SyntaxError, ValueError, MemoryError):
            return parses(code)
    return False
