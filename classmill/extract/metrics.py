"""The 22 of Understand's 27 metrics that need nothing but the class's own file."""

from decimal import ROUND_HALF_UP, Decimal

from classmill.extract.scopes import ClassWalk
from classmill.extract.walk import Walker


class LineKinds:
    """One byte per line and kind, so that a span is counted without a Python loop."""

    def __init__(self, walker: Walker) -> None:
        source = walker.source
        size = len(source.lines)
        self.blank = bytes([not line or line.isspace() for line in source.lines])
        has_hash = bytes(["#" in line for line in source.lines])
        only_comment = bytearray(size)
        for line in source.comment_columns:
            only_comment[line] = not source.without_comment(line) and not source.in_string[line]

        def bits(flags: bytes | bytearray) -> int:
            return int.from_bytes(flags)

        may_be_code = ~(bits(self.blank) | bits(only_comment))
        declarative = bits(walker.declarative_lines) & may_be_code
        executable = bits(walker.executable_lines) & may_be_code
        docstring = bits(walker.docstring_lines) & ~bits(self.blank)
        self.declarative = declarative.to_bytes(size)
        self.executable = executable.to_bytes(size)
        self.code = (declarative | executable).to_bytes(size)
        self.comment = (docstring | bits(has_hash)).to_bytes(size)


def file_metrics(walk: ClassWalk, lines: LineKinds) -> dict[str, int | float]:
    first, end = walk.node.lineno, (walk.node.end_lineno or 0) + 1
    code, comment = lines.code.count(1, first, end), lines.comment.count(1, first, end)
    functions = walk.functions
    complexities = [function.complexity for function in functions]

    def average(total: int) -> int:
        """Halves round up, which `round` would not do."""
        return (2 * total + len(functions)) // (2 * len(functions)) if functions else 0

    def average_lines(kind: bytes) -> int:
        return average(sum([kind.count(1, start, last + 1) for start, last, _ in functions]))

    return {
        "AvgCountLine": average(sum([last + 1 - start for start, last, _ in functions])),
        "AvgCountLineBlank": average_lines(lines.blank),
        "AvgCountLineCode": average_lines(lines.code),
        "AvgCountLineComment": average_lines(lines.comment),
        "AvgCyclomatic": average(sum(complexities)),
        "CommentToCodeRatio": _two_decimals(comment / code),
        "CountClassBase": len(walk.node.bases)
        + any(keyword.arg == "metaclass" for keyword in walk.node.keywords),
        "CountDeclInstanceMethod": sum([m.kind not in ("static", "class") for m in walk.methods]),
        "CountDeclInstanceVariable": walk.instance_variables,
        "CountDeclMethod": len(walk.methods),
        "CountLine": end - first,
        "CountLineBlank": lines.blank.count(1, first, end),
        "CountLineCode": code,
        "CountLineCodeDecl": lines.declarative.count(1, first, end),
        "CountLineCodeExe": lines.executable.count(1, first, end),
        "CountLineComment": comment,
        "CountStmt": walk.statements,
        "CountStmtDecl": walk.declarative_statements,
        "CountStmtExe": walk.executable_statements,
        "MaxCyclomatic": max(complexities, default=0),
        "MaxNesting": walk.max_nesting,
        "SumCyclomatic": sum(complexities),
    }


def _two_decimals(ratio: float) -> float:
    """Rounded from the exact binary value with ties going up: 1/8 gives 0.13, 17/40 gives 0.42."""
    return float(Decimal(ratio).quantize(Decimal("0.01"), ROUND_HALF_UP))
