"""How ClassEval's and ClassEval-Pro's own harnesses take code from a reply, faults and all."""

from collections.abc import Iterator

RESPONSE_MARKERS = ("### Response:", "@@ Response:", "[/INST]")
_FENCE = "```"
_TAGS = "[PYTHON]", "[/PYTHON]"


def _between(text: str, opening: str, closing: str = _FENCE) -> Iterator[str]:
    end = -len(closing)
    while (start := text.find(opening, end + len(closing))) >= 0:
        if (end := text.find(closing, start + len(opening))) < 0:
            return
        yield text[start + len(opening) : end]


def _response(reply: str) -> str:
    reply = reply.rstrip()
    return next((reply.split(marker)[1] for marker in RESPONSE_MARKERS if marker in reply), reply)


def classeval_code(reply: str, is_incoder: bool) -> str:
    text = _response(reply)
    if is_incoder:
        return _with_static_methods(text.partition("<|/ file |>")[0])
    found = [code for tag in ("python", "ruby", "scss") for code in _between(text, _FENCE + tag)]
    if _FENCE + "python" in text:
        found.append("")  # a fence that is not closed
    found += [*_between(text, _FENCE), *_between(text, *_TAGS)]
    return _with_static_methods(found[0] if found else _unfenced(text))


def _unfenced(text: str) -> str:
    lines = text.split("\n")
    start = next((n for n, line in enumerate(lines) if line.strip().startswith("class")), None)
    prose = {line for line in lines[:start] if not line.strip().startswith(("import", "from"))}
    shift = 0 if start is None else _indent(lines[start])
    kept = [line for line in lines if line not in prose]
    if shift:
        kept = [" " * max(_indent(line) - shift, 0) + line.lstrip() for line in kept]
    return "\n".join(kept)


def classeval_pro_code(reply: str, is_incoder: bool) -> str:
    text = _response(reply)
    if is_incoder:
        return _with_static_methods(text.partition("<|/ file |>")[0])
    for marks in ((_FENCE + "python",), (_FENCE,), _TAGS):
        if found := list(_between(text, *marks)):
            return _with_static_methods(max(found, key=len).strip())
    return _with_static_methods(text)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _with_static_methods(code: str) -> str:
    """This breaks some right answers. It also repairs some wrong ones, so it cannot be left out."""
    lines = []
    for line in code.split("\n"):
        if "@staticmethod" not in line:
            is_method = _indent(line) == 4 and line.startswith("def ", 4)
            if is_method and "self" not in line and "cls" not in line:
                lines.append("    @staticmethod")
            lines.append(line)
    return "\n".join(lines)
