import re
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[1]


@pytest.mark.parametrize("name", ["catalogue", "check_catalogue"])
@pytest.mark.slow
def test_each_generated_page_is_current(name):
    printed = subprocess.check_output([sys.executable, CHECKOUT / f"scripts/{name}.py"])
    page = CHECKOUT / f"docs/{name.replace('_', '-')}.md"
    assert printed == page.read_bytes(), "run `make docs`"


def test_every_link_leads_to_a_file():
    pages = [CHECKOUT / "README.md", *CHECKOUT.glob("docs/*.md")]
    links = [
        page.parent / target
        for page in pages
        for target in re.findall(r"\]\(([\w/.-]+\.(?:md|png))", page.read_text())
    ]
    assert links
    assert [link for link in links if not link.exists()] == []
