import re
from dataclasses import fields

import pytest
import typer

from classmill.cli.main import app
from classmill.corpus.summary import BuildSummary
from infra.generate_docs import DOCS, updated

PAGES = [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_is_current_and_its_links_lead_somewhere(page):
    text = page.read_text()
    assert updated(text) == text, "run `make docs`"
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_every_command_flag_and_summary_field_is_documented():
    text = "".join(page.read_text() for page in PAGES)
    commands = typer.main.get_command(app).commands
    commands |= {f"bench {name}": one for name, one in commands["bench"].commands.items()}
    flags = {
        flag for one in commands.values() for p in one.params for flag in p.opts if "--" in flag
    }
    words = [
        *(f"`{name}" for name in commands),
        *flags,
        *(f"`{f.name}`" for f in fields(BuildSummary)),
    ]
    assert [word for word in words if word not in text] == []
