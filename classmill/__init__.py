"""Mine Python classes into a corpus, and query it with SQL."""

from classmill.api import build, connect, extract_classes, scan
from classmill.errors import ClassmillError
from classmill.version import __version__

__all__ = ["ClassmillError", "__version__", "build", "connect", "extract_classes", "scan"]
