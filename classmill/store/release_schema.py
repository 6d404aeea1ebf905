"""The tables of a release. Their columns are the store's, but for the few declared here."""

from classmill.store import schema
from classmill.store.schema import BOOL, CLASSES, FLOAT, REPOSITORIES, TEXT, Column, Table, optional

REASONS = ("license", "opt_out", "secret", "contaminated", "duplicate", "near_duplicate")
FROM_REPOSITORIES = ("url", "revision", "committed_at", "domain", "stars")


def _from(table: Table, *names: str) -> list[Column]:
    return [table.columns[table.names.index(name)] for name in names]


def _nullable(columns: list[Column]) -> list[Column]:
    return [column._replace(nullable=True) for column in columns]


_SPLIT = Column("split", TEXT, "Its repository's split", values=("train", "validation", "test"))
_SOURCE = Column("metrics_source", TEXT, "Who measured it", values=("classmill", "published"))
ADDED = Table(
    "release_columns",
    "what a release adds to `classes`",
    _SPLIT,
    Column("in_sample", BOOL, "Whether it is in the sample"),
    _SOURCE,
)

_NOT_IN_PLACE = ("excluded_reason", *(column.name for column in schema.LATER))
RELEASED_CLASSES = Table(
    "classes",
    "a class that passed every screen",
    *(column for column in CLASSES.columns if column.name not in _NOT_IN_PLACE),
    *_nullable(_from(REPOSITORIES, *FROM_REPOSITORIES)),
    *ADDED.columns,
    *schema.LATER,
    has_grown=True,
)

DROPPED = Table(
    "dropped",
    "a chosen class that was left out",
    *_from(CLASSES, "class_id", "class_name", "repository_name", "file_path", "start_line"),
    Column("reason", TEXT, "The first that applies", values=REASONS),
    optional("matched_id", TEXT, "The earliest copy's id, or the reference's name"),
    optional("similarity", FLOAT, "Jaccard similarity to it; 1 for the same code"),
    optional("detail", TEXT, "The licence, or the kind of secret"),
)

RELEASED_REPOSITORIES = Table(
    "repositories",
    "a source of a chosen class",
    *_nullable([*(c for c in REPOSITORIES.columns if c.name not in ("status", "error")), _SPLIT]),
)

RELEASE_TABLES = {
    "classes": RELEASED_CLASSES,
    "sample": Table("sample", "a class of the sample", *RELEASED_CLASSES.columns, has_grown=True),
    "methods": schema.METHODS,
    "repositories": RELEASED_REPOSITORIES,
    "dropped": DROPPED,
}

_PAPER_COLUMNS = [
    *_from(CLASSES, "repository_name", "file_path", "class_name", "human_written_code"),
    *_from(CLASSES, "class_skeleton", "total_program_units", "total_doc_str"),
    *schema.METRICS,
]
OPENCLASSGEN = Table(
    "openclassgen",
    "a class, as the paper published it",
    Column("id", schema.BIGINT, "The row's number in the paper's file, from 0"),
    *_PAPER_COLUMNS,
)
IMPORT_ADDED = Table(
    "imported_columns",
    "what an import adds to the paper's columns",
    optional("published_file_path", TEXT, "The path as published, with its `owner_repo/`"),
    Column("skeleton_parses", BOOL, "Whether `class_skeleton` is valid Python"),
)
IMPORTED_CLASSES = Table(
    "classes",
    "a class of the published corpus",
    *_from(CLASSES, "class_id", "name"),
    *_nullable([*OPENCLASSGEN.columns, *_from(CLASSES, "doc_tier")]),
    *IMPORT_ADDED.columns,
    *ADDED.columns,
)
