"""The manual's pages and their fenced blocks."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(
    r"^(?: *<!-- (?:not run: (?P<reason>[^\n]+)|(?P<tensorflow>needs TensorFlow)) -->\n)?"
    r" *(?P<fence>```+|~~~+)(?P<language>[^\n]*)\n(?P<code>.*?)^ *(?P=fence)$",
    re.MULTILINE | re.DOTALL,
)
# These need an installation, so the test of the packages runs them.
INSTALLATION_PAGE = ROOT / "docs/install.md"


@dataclass(frozen=True)
class Block:
    page: Path
    line: int  # of the code's first line
    language: str
    code: str
    not_run: str | None  # the reason
    needs_tensorflow: bool

    def __str__(self):
        return f"{self.page.relative_to(ROOT)}:{self.line}"


def is_guide(page):
    """Its blocks build on each other, so the Python package's tests run them in order."""
    return page.parent.name == "guides"


def blocks(language=None):
    found = []
    for page in PAGES:
        text = page.read_text()
        for match in BLOCK.finditer(text):
            line = text.count("\n", 0, match.start("code")) + 1
            reason = "it needs an installation" if page == INSTALLATION_PAGE else match["reason"]
            code = textwrap.dedent(match["code"])
            found.append(Block(page, line, match["language"], code, reason, bool(match["tensorflow"])))
    return [block for block in found if language in (None, block.language)]


def prose(page):
    return BLOCK.sub("", page.read_text())


def tables(page):
    """Each is a list of rows of cells, with the header first."""
    for table in re.findall(r"(?:^\|.*\n)+", prose(page), re.MULTILINE):
        header, _, *rows = ([c.strip() for c in re.split(r"(?<!\\)\|", r)[1:-1]] for r in table.splitlines())
        yield [header, *rows]
