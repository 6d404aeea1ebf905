"""A hash of a class that survives moving, renaming, reformatting and re-commenting it.

Stores keep these hashes to date classes. A change to the tokens that the walk emits would make
every stored class look new, so a test pins the hashes.
"""

import hashlib

from classmill.extract.scopes import ClassWalk


def fingerprint(walk: ClassWalk, tokens: list[str]) -> str:
    first, end = walk.tokens
    text = "\0\0".join(["", *tokens[first:end], ""]).replace(f"\0{walk.node.name}\0", "\0\2\0")
    return hashlib.blake2b(text.encode("utf-8", "surrogatepass"), digest_size=16).hexdigest()
