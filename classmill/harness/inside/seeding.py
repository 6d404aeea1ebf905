"""Make every usual source of chance follow from one seed."""

from __future__ import annotations

import os
import random
import sys
from typing import Any


def sandbox_seed() -> int:
    """The seed that this sandbox was started with."""
    return int(os.environ["PYTHONHASHSEED"])


def fix_chance(seed: int) -> None:
    source = random.Random(f"entropy {seed}")
    plain_seed = random.Random.seed

    def urandom(size: int) -> bytes:
        return source.getrandbits(8 * size).to_bytes(size, "little") if size else b""

    def seeded(self: random.Random, a: Any = None, version: int = 2) -> None:
        plain_seed(self, source.getrandbits(64) if a is None else a, version)

    # `secrets`, `uuid` and NumPy's generators all draw on one of these two.
    os.urandom = random._urandom = urandom  # type: ignore[attr-defined]
    random.Random.seed = seeded  # type: ignore[method-assign]
    random.seed = random._inst.seed
    random.seed(seed)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(seed % 2**32)
