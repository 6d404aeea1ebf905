"""Random classes with every kind of branch."""

import random

_SIMPLE = ("x += 1", "x = x * 2 - 1", "self.y = 'é' if x else f'{x + 1}'", "return x", "x = -x")
_COMPOUND = (
    "if x > 2:\n{0}",
    "if x % 2 and not x < 0:\n{0}\nelif x == 0:\n{1}\nelse:\n{2}",
    "for _ in range(x % 3):\n{0}",
    "for n in range(2):\n    if n == x:\n        break\nelse:\n{0}",
    "while x < 0:\n    x += 3",
    "try:\n    x //= x % 2\nexcept ZeroDivisionError:\n{0}",
    "match x:\n    case 1:\n        x = 5\n    case n if n > 3:\n        x = 6",
)


def _block(chance, depth):
    lines = []
    for _ in range(chance.randint(1, 2)):
        inner = [_block(chance, depth - 1) for _ in range(3)] if depth else None
        lines += (
            chance.choice(_COMPOUND).format(*inner).split("\n")
            if inner
            else [chance.choice(_SIMPLE[:3])]
        )
    lines += [chance.choice(_SIMPLE)]
    return "\n".join(f"    {line}" for line in lines)


def random_class(seed):
    body = _block(random.Random(seed), 2).replace("\n", "\n    ")
    return f'LIMIT = 1\nclass A:\n    """Doc."""\n    def f(self, x):\n    {body}\n'
