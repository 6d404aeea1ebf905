"""Mine Python classes into a corpus, query it with SQL, and score models on benchmarks."""

from classmill.api import (
    build,
    connect,
    evaluate,
    extract_classes,
    generate,
    scan,
    score_similarity,
)
from classmill.core.errors import ClassmillError
from classmill.grader import Grader
from classmill.version import __version__

__all__ = [
    "ClassmillError",
    "Grader",
    "__version__",
    "build",
    "connect",
    "evaluate",
    "extract_classes",
    "generate",
    "scan",
    "score_similarity",
]
