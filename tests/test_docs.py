import re
import subprocess
import sys

from harness.scenario.catalog import BUILTIN

PAGES = [path for pattern in ("*.md", "docs/*.md", "repros/*/*.md") for path in sorted(BUILTIN.glob(pattern))]


def anchor_of(heading):
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def test_links_lead_somewhere():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), f"{page}: {file}"
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
                assert anchor in map(anchor_of, headings), f"{page}: {anchor}"


def test_the_catalogs_page_is_what_the_configs_give():
    written = subprocess.check_output([sys.executable, BUILTIN / "docs/write_catalog.py"], text=True)
    assert (BUILTIN / "docs/catalog.md").read_text() == written, "run `make catalog-page`"
