"""Whether a class's code stands again where its solver can read it, as an async variant does."""

from collections.abc import Container

from classmill.extract.pieces import Pieces

_SHARE_OF_A_TWIN = 0.6


def twin_in(pieces: Pieces, keys: Container[int], place: str) -> str | None:
    """Why a class is rejected, if it has a twin there. `keys` are those of the pieces there."""
    share = pieces.share_in(keys)
    return f"{share:.0%} of its code stands again in {place}" if share >= _SHARE_OF_A_TWIN else None
