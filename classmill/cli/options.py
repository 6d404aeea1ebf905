"""Options that several commands share."""

from typing import Annotated

from typer import Option

StoreOption = Annotated[
    str | None,
    Option(
        "--store",
        metavar="PATH|s3://bucket/prefix",
        help="The store. Default: CLASSMILL_STORE, else ./classmill-data.",
    ),
]
JsonOption = Annotated[bool, Option("--json", help="Print one JSON object on standard output.")]
UpdatedAfterOption = Annotated[
    str | None,
    Option(
        "--updated-after",
        metavar="DATE",
        help="Take only repositories with a commit after this UTC date, and date classes by it.",
    ),
]
WorkersOption = Annotated[
    int | None, Option("--workers", min=1, help="Parser processes. Default: one for each core.")
]
RadonOption = Annotated[
    bool, Option("--radon", help="Add Halstead, maintainability and McCabe measures. Slower.")
]
DiscoverOption = Annotated[
    bool, Option("--discover", help="Rerun the store's saved search too, and add what is new.")
]
DaskOption = Annotated[
    str | None,
    Option("--dask", metavar="ADDRESS", help="Work on the Dask cluster with this scheduler."),
]
