"""Extract all that one file can tell about its classes."""

import ast
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from classmill.core.errors import UnreadableFileError
from classmill.extract.classify import is_generated
from classmill.extract.context import ContextBuilder
from classmill.extract.fingerprint import fingerprint
from classmill.extract.licenses.files import Stated, license_of_source, tagged_license
from classmill.extract.locate import class_paths
from classmill.extract.members import call_depth, method_rows
from classmill.extract.metrics import LineKinds, file_metrics
from classmill.extract.records import ClassFacts, FileFacts, SkippedFile
from classmill.extract.references import ReferenceTable, declared_exports
from classmill.extract.scopes import ClassWalk
from classmill.extract.skeleton import skeleton_of
from classmill.extract.statements import imported_module
from classmill.extract.syntax.decode import decode
from classmill.extract.syntax.nodes import Definition, is_string_statement
from classmill.extract.syntax.parse import PARSING, parse, too_deep
from classmill.extract.text import SourceText
from classmill.extract.views import Views
from classmill.extract.walk import Walker

_CLASS_NAME = re.compile(rb"\bclass[ \t]+(\w+)")


def extract_file(path: str, data: bytes) -> FileFacts | SkippedFile:
    try:
        return extract_text(path, decode(data))
    except UnreadableFileError as error:
        return skipped(path, data, error.reason, error.detail)


def file_fingerprints(path: str, data: bytes) -> list[str] | SkippedFile:
    """Just the fingerprint of each class, for a revision that is inspected but not stored."""
    if b"class" not in data and b"\0" not in data and b"git-lfs" not in data:
        return []
    try:
        with _reading():
            text = decode(data)
            nodes = [found[-1] for found in class_paths(parse(text), text)]
            walker = Walker(SourceText(text))
            walks = [walker.walk_class(node) for node in nodes if type(node) is ast.ClassDef]
            return [fingerprint(walk, walker.tokens) for walk in walks]
    except UnreadableFileError as error:
        return skipped(path, data, error.reason, error.detail)


def skipped(path: str, data: bytes, reason: str, detail: str) -> SkippedFile:
    names = sorted({name.decode() for name in _CLASS_NAME.findall(data)})
    is_legible = reason not in ("lfs_pointer", "null_byte")
    return SkippedFile(path, reason, detail, names if is_legible else None)


def extract_text(path: str, text: str) -> FileFacts:
    with _reading():
        return _FileExtractor(parse(text), text).facts(path)


def file_license(data: bytes) -> Stated:
    """What a Python file says of its own licence, whether or not it has a class."""
    try:
        with _reading():
            text = decode(data)
            return license_of_source(tree := parse(text), _header_of(tree, SourceText(text)), text)
    except UnreadableFileError:
        return tagged_license(data)


@contextmanager
def _reading() -> Iterator[None]:
    # Mined code's bad escapes are not ours to report, nor to fail on under `-W error`.
    with PARSING, warnings.catch_warnings(action="ignore"):
        try:
            yield
        except RecursionError:
            raise too_deep() from None


def _header_of(tree: ast.Module, source: SourceText) -> str:
    first = next((node for node in tree.body if not is_string_statement(node)), None)
    return "\n".join(source.lines[1 : first.lineno if first else None])


class _FileExtractor:
    def __init__(self, tree: ast.Module, text: str) -> None:
        self.tree = tree
        self.source = SourceText(text)
        self.paths = list(class_paths(tree, text))
        self.indexes: dict[ast.stmt, int] = {path[-1]: i for i, path in enumerate(self.paths)}
        self.views = Views(tree, self.source)
        self.references = ReferenceTable(self.views, self.indexes)

    def facts(self, path: str) -> FileFacts:
        classes = self._classes() if self.paths else []
        module, header = self.views.module, _header_of(self.tree, self.source)
        code_lines, comment_lines = self.source.count_code_and_comments()
        return FileFacts(
            path=path,
            classes=classes,
            references=list(self.references.indexes),
            symbols=self.references.symbols(),
            star_imports=[imported_module(u.node, u.alias) for u in module.stars if u.alias],
            exports=declared_exports(module),
            is_generated=is_generated(path, header),
            license=license_of_source(self.tree, header, self.source.text) if classes else Stated(),
            code_lines=code_lines,
            comment_lines=comment_lines,
        )

    def _classes(self) -> list[ClassFacts]:
        walker = Walker(self.source)
        walks = [walker.walk_class(node) for node in self.indexes if type(node) is ast.ClassDef]
        lines = LineKinds(walker)
        contexts = ContextBuilder(self.views, walker)
        return [
            self._class(path, walk, lines, contexts)
            for path, walk in zip(self.paths, walks, strict=True)
        ]

    def _class(
        self, path: list[Definition], walk: ClassWalk, lines: LineKinds, contexts: ContextBuilder
    ) -> ClassFacts:
        node, references, usage = walk.node, self.references, walk.usage
        view, unit = self.views.of(path)
        skeleton = skeleton_of(self.source, node)
        methods = method_rows(walk, self.source)
        values = {
            "name": node.name,
            "start_line": node.lineno,
            "end_line": node.end_lineno,
            "is_top_level": len(path) == 1,
            "human_written_code": self.source.statement(node),
            "class_skeleton": skeleton.text,
            "total_program_units": skeleton.units,
            "total_doc_str": skeleton.documented_units,
            "doc_tier": skeleton.doc_tier,
            "call_depth": call_depth(methods),
            "fingerprint": fingerprint(walk, contexts.walker.tokens),
            **file_metrics(walk, lines),
        }
        in_methods = references.in_bodies(walk.named_in_methods, view)
        in_methods |= references.local(walk.imported_in_methods)
        names = usage.now | usage.body_now | usage.hinted | usage.later | usage.optional
        anywhere = references.in_bodies([*zip(names), *walk.paths], view)
        anywhere |= references.local(walk.imported)
        fields_read = {field for method in methods for field in method.fields_read}
        around = [self.indexes[outer] for outer in path[:-1] if outer in self.indexes]
        return ClassFacts(
            qualified_name=".".join([definition.name for definition in path]),
            parent=around[-1] if around else None,
            is_member=len(path) > 1 and path[-2] in self.indexes,
            values=values,
            methods=methods,
            context=contexts.draft(unit, view, fields_read),
            bases=[references.base(base, unit, view) for base in node.bases],
            named_in_methods=list(in_methods),
            named_elsewhere=list(anywhere - in_methods),
        )
