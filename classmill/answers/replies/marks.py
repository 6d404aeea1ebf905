"""What a model writes around its answer: thinking, control tokens, tags and margins."""

import re
from collections.abc import Iterator

_THINKING = re.compile(
    r"(</(?:think|thinking|thought|reasoning)>|\[/THINK\]|<\|channel\|>final<\|message\|>)"
    r"|(?<![^\n>]) ?(?:<(?:think|thinking|thought|reasoning)>|\[THINK\])|<\|channel\|>analysis"
)
# None of these is Python. `<code>` and `[PYTHON]` are fences.
_TOKEN = re.compile(
    r"(?:<[|\uff5c][^\s<>]{1,40}>|</(?!code>)[\w:-]{1,40}>|\[/(?!PYTHON)[A-Z_]{1,20}\]"
    r"|(?<![^\n>])<(?!code>)[\w:-]{1,40}>|<(?!code>)[\w:-]{1,40}>(?![^\n<])"
    r"|<(?:end_\w{1,20}|eos|eot)>)(?: (?=\S))?",
    re.I,
)
_ENDS_A_TURN = re.compile(r"</s>|<\W?(?:\w+_)?(?:end|eo[st]|return)", re.I)
_SHIELDS = re.compile(
    r"""(?<!\\)(?:(\"\"\"|\'\'\')[\s\S]*?(?<!\\)\1|"(?:\\.|[^"\\\n])*"|\#[^\n]*"""
    r"""|(?<!\w)[rbfuRBFU]{0,2}'(?:\\.|[^'\\\n])*')"""
)
# Prose and drafts leave quotes open, so the count starts again at each of these.
_FRESH_START = re.compile(r"^(?=```|class \w)", re.M)
_MARGIN = r"(?:(?:>>>|\.\.\.)(?: |$)| {0,3}>(?: >)*(?: |$)|\+)"
_WITH_MARGIN = re.compile(rf"(?:^{_MARGIN}.*\n?)+", re.M)


def _outside_strings(pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """The matches outside strings and comments, where a class may well hold such a mark."""
    if pattern.search(text):
        parts = _FRESH_START.split(text)
        bare = "".join(_SHIELDS.sub(lambda found: "_" * len(found[0]), part) for part in parts)
        yield from pattern.finditer(bare)


def without_thinking(reply: str) -> str:
    """Thinking may be cut off before its end, and a chat template may have written its start."""
    said: list[str] = []
    start: int | None = 0  # of what is being said; None while the model thinks
    for mark in _outside_strings(_THINKING, reply):
        if mark[1]:
            said, start = said if start is None or said else [], mark.end()
        elif start is not None:
            said, start = [*said, reply[start : mark.start()]], None
    return "\n".join(filter(None, said if start is None else [*said, reply[start:]]))


def ends_of_turns(reply: str) -> list[int]:
    """Where the model has said that it is done. A server may let it go on."""
    tokens = _outside_strings(_TOKEN, reply)
    return [one.start() for one in tokens if _ENDS_A_TURN.match(one[0])]


def without_tokens(text: str) -> str:
    edges = [0, *(n for one in _outside_strings(_TOKEN, text) for n in one.span()), len(text)]
    return "\n".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))


def without_margins(text: str, class_name: str) -> str:
    """Strips the margin of a quotation, a prompt or a diff that holds the class or a fence."""
    holds_code = re.compile(rf"^{_MARGIN}\s*(?:```|class {re.escape(class_name)}\b)", re.M)

    def plain(run: re.Match[str]) -> str:
        return re.sub(f"(?m)^{_MARGIN}", "", run[0]) if holds_code.search(run[0]) else run[0]

    return _WITH_MARGIN.sub(plain, text)
