"""Write `classmill/extract/stdlib.json`: what Python's standard library defines.

A corpus must not depend on the interpreter that built it, so extraction reads this table in place
of `builtins` and `sys.stdlib_module_names`. Give it one interpreter for each supported version,
oldest first, then a Python 3.6, whose builtin classes have the method counts that Understand uses:

    python infra/stdlib_table.py python3.11 python3.12 python3.13 python3.14 python3.6
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

BUILTINS = """
import builtins, json
def own_methods(cls):
    return sum(callable(getattr(cls, name, None)) for name in vars(cls) if name != "__new__")
print(json.dumps({
    name: [[base.__name__ for base in cls.__bases__], 0 if cls is object else own_methods(cls)]
    for name, cls in vars(builtins).items()
    if isinstance(cls, type) and cls.__name__ == name
}))
"""
MODULES = """
import builtins, importlib, json, pkgutil, sys
ACT_ON_IMPORT = {"antigravity", "this", "idlelib", "turtledemo", "__main__"}
DATA_AND_TESTS = {"test", "tests", "encodings", "pydoc_data", "lib2to3", "ensurepip"}
modules = {}
def describe(name):
    last = name.rpartition(".")[2]
    if last.startswith("_") or last in ACT_ON_IMPORT | DATA_AND_TESTS:
        return
    try:
        module = importlib.import_module(name)
    except Exception:
        return
    public = [key for key in vars(module) if not key.startswith("_")]
    star = list(getattr(module, "__all__", public))
    classes = {}
    for key in {*star, *public}:
        value = getattr(module, key, None)
        if isinstance(value, type):
            classes[key] = value.__module__ + "." + value.__qualname__
    others = [key for key in public if key not in classes]
    modules[name] = {"star": star, "classes": classes, "others": others}
    for child in pkgutil.iter_modules(getattr(module, "__path__", [])):
        describe(name + "." + child.name)
for name in [*sorted(sys.stdlib_module_names), "os.path", "collections.abc"]:
    describe(name)
names = {"top_level": sorted(sys.stdlib_module_names), "builtin_names": dir(builtins)}
print(json.dumps({**names, "modules": modules}))
"""


def ask(python: str, program: str) -> Any:
    command = [python, "-I", "-W", "ignore", "-c", program]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def main(*interpreters: str) -> None:
    top_level: set[str] = set()
    builtin_names: set[str] = set()
    builtin_classes: dict[str, Any] = {}
    stars: dict[str, set[str]] = {}
    classes: dict[str, dict[str, str]] = {}
    not_always_classes: set[tuple[str, str]] = set()  # such as `typing.Union`
    for python in interpreters:
        builtin_classes |= ask(python, BUILTINS)
    for python in interpreters[:-1]:
        found = ask(python, MODULES)
        top_level.update(found["top_level"])
        builtin_names.update(found["builtin_names"])
        for name, module in found["modules"].items():
            stars.setdefault(name, set()).update(module["star"])
            classes[name] = module["classes"] | classes.get(name, {})
            not_always_classes.update((name, key) for key in module["others"])

    def words(module: str) -> str:
        """`Name`, or `Name=where.It.Is` for a class that is defined elsewhere."""
        return " ".join(
            name if home == f"{module}.{name}" else f"{name}={home}"
            for name, home in sorted(classes[module].items())
            if (module, name) not in not_always_classes
        )

    table = {
        "top_level": " ".join(sorted(top_level)),
        "builtin_names": " ".join(sorted(builtin_names)),
        "builtin_classes": {
            name: " ".join([str(methods), *bases])
            for name, (bases, methods) in builtin_classes.items()
        },
        "star": {name: " ".join(sorted(names)) for name, names in stars.items()},
        "classes": {name: words(name) for name in classes},
    }
    target = Path(__file__).parents[1] / "classmill" / "extract" / "stdlib.json"
    target.write_text(json.dumps(table, indent=0, sort_keys=True) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
