"""Tell production code from tests, vendored copies and generated files."""

import re

_TEST_FOLDER = re.compile(r"(?:^|/)(?:_?tests?|(?:unit|\w+_)tests|unittest|test_?suite)/|^testing/")
_TEST_FILE = re.compile(r"(?:^|/)(?:test_[^/]*|[^/]*_tests?|tests?|conftest)\.py$")
_TEST_CLASS = re.compile(r"Tests?(?:$|[A-Z0-9_])")
_VENDORED_FOLDER = re.compile(
    r"(?:^|/)(?:(?:site|dist)-packages|_?vendor(?:ed)?|_?extern|_?(?:third|3rd)[-_]?party"
    r"|node_modules|\.venv|\.tox|\.eggs)/"
)
_GENERATED_FILE = re.compile(r"_pb2(?:_grpc)?\.py$")
_SAYS_GENERATED = re.compile(
    r"@generated\b"
    r"|^#\W*(?:code |file |form implementation )?(?:auto(?:matically)?[- ]?)?generated"
    r" (?:automatically )?(?:by|from|with|using|code|file)\b"
    r"|\bthis (?:file|module|code) (?:is|was|has been) "
    r"(?:(?:auto(?:matically)?|machine)[- ]?generated|generated (?:automatically|by|from))",
    re.M,
)
_FORBIDS_EDITS = re.compile(r"(?:do not|don't|never) (?:manually |hand[- ])?(?:edit|modify)")
_HEADER_CHARACTERS = 4_000


def is_generated(path: str, header: str) -> bool:
    """`header` is the comments and docstring above the file's first statement."""
    header = header[:_HEADER_CHARACTERS].lower()
    return bool(
        _GENERATED_FILE.search(path)
        or (
            "generated" in header
            and (_SAYS_GENERATED.search(header) or _FORBIDS_EDITS.search(header))
        )
    )


def reason_by_path(path: str, generated: bool = False) -> str | None:
    path = path.lower()
    if _VENDORED_FOLDER.search(path):
        return "vendored"
    if generated:
        return "generated"
    return "test" if _TEST_FOLDER.search(path) or _TEST_FILE.search(path) else None


def is_test_name(class_name: str) -> bool:
    return _TEST_CLASS.match(class_name) is not None
