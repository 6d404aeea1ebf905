"""The fixtures of the plugins that are blocked, for tests that ask for them."""

from __future__ import annotations

import json
import os
import tempfile
from pathlib import Path
from types import ModuleType
from typing import Any


class Cache:
    """As pytest's own, but it ends with the answer's run."""

    def __init__(self) -> None:
        self._values: dict[str, str] = {}

    def get(self, key: str, default: Any) -> Any:
        return json.loads(self._values[key]) if key in self._values else default

    def set(self, key: str, value: object) -> None:
        self._values[key] = json.dumps(value)

    def mkdir(self, name: str) -> Path:
        os.makedirs(
            path := os.path.join(tempfile.gettempdir(), "pytest-cache", name), exist_ok=True
        )
        return Path(path)


def stand_ins(pytest: Any, config: Any) -> Any:
    """A plugin. A project's own fixture of the same name comes before it."""

    def giving(name: str, value: Any) -> Any:
        return pytest.fixture(name=name, scope="session")(lambda: value)

    def record_property(request: Any) -> Any:
        return lambda name, value: request.node.user_properties.append((name, value))

    config.cache = Cache()
    values = {"cache": config.cache, "worker_id": "master", "testrun_uid": "0" * 32}
    values.update(dict.fromkeys(("cov", "no_cover")))
    values.update(
        dict.fromkeys(("record_testsuite_property", "record_xml_attribute"), lambda *_: None)
    )
    plugin = ModuleType("stand_ins")
    vars(plugin).update({name: giving(name, value) for name, value in values.items()})
    vars(plugin)["record_property"] = pytest.fixture(record_property)
    return plugin
