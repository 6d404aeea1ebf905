"""Code that is large enough to be found again, and ways to pass it off as new."""

import textwrap


def function(topic, name=None, first="source"):
    """Two of different topics have only idioms in common."""
    return f"""\
def {name or f"load_{topic}"}({first}, limit=3):
    found = []
    for line in source.{topic}_lines():
        if line.startswith("{topic}:") and len(found) < limit:
            found.append(line.{topic}_value.strip())
    if not found:
        raise ValueError("no {topic} was found in the source")
    source.mark_{topic}(len(found), "{topic} done")
    return sorted(found, key=source.{topic}_rank)
"""


def class_of(name, *topics):
    methods = (function(topic, first="self, source") for topic in topics)
    start = "def __init__(self):\n    self.items = []\n"
    size = "def __len__(self):\n    return len(self.items)\n"
    return f"class {name}:\n" + textwrap.indent("\n".join([start, size, *methods]), "    ")
