import re
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]


def test_the_catalogue_page_is_current():
    printed = subprocess.check_output([sys.executable, CHECKOUT / "scripts/catalogue.py"])
    assert printed == (CHECKOUT / "docs/catalogue.md").read_bytes(), "run `make docs`"


def test_every_link_leads_to_a_file():
    pages = [CHECKOUT / "README.md", *CHECKOUT.glob("docs/*.md")]
    links = [
        page.parent / target
        for page in pages
        for target in re.findall(r"\]\(([\w/.-]+\.(?:md|png))", page.read_text())
    ]
    assert links
    assert [link for link in links if not link.exists()] == []
