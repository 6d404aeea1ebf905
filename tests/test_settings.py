from pathlib import Path

import pytest

from classmill.core.errors import UsageError
from classmill.core.settings import load_settings


def test_flags_beat_variables_which_beat_the_file(monkeypatch):
    Path("classmill.toml").write_text('store = "file"\nmax-file-mib = 2\nradon = true\n')
    assert (load_settings().store, load_settings().max_file_mib) == ("file", 2)
    monkeypatch.setenv("CLASSMILL_STORE", "variable")
    assert load_settings(store=None).store == "variable"
    assert load_settings(store="flag").store == "flag"


def test_settings_reach_another_process_unchanged(monkeypatch):
    settings = load_settings(radon=True, file_timeout=1.5, store="s3://a/b")
    for name, value in settings.as_environment().items():
        monkeypatch.setenv(name, value)
    assert load_settings() == settings


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("stroe = 'x'", "stroe in classmill.toml: no such setting"),
        ("min_issues = 'many'", "whole number"),
        ("file_timeout = nan", "a number"),
        ("store = 3", "text in quotes"),
        ("store = x", "not valid TOML"),
    ],
)
def test_a_wrong_setting_is_named(text, cause):
    Path("classmill.toml").write_text(text)
    with pytest.raises(UsageError, match=cause):
        load_settings()
