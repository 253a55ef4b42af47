"""The references match the command and the headers, links lead somewhere, and no block escapes the tests."""

import re
import unittest

from command import all_paths, help_of
from manual import INSTALLATION_PAGE, PAGES, ROOT, blocks, prose, tables

HEADERS = ROOT / "include/octavo"


def code_spans(text):
    return re.findall(r"`([^`]+)`", text)


def links(page):
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if "://" not in link]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


class Reference(unittest.TestCase):
    def test_each_command_has_the_flags_of_its_help(self):
        # A table of flags names its commands in its first cell.
        listed = {" ".join(path) or "octavo": {"--help"} for path in all_paths()}
        for header, *rows in tables(ROOT / "docs/command-line.md"):
            for command in code_spans(header[0]) if header[0].startswith("flag of") else []:
                listed[command] |= {flag for row in rows for flag in re.findall(r"--[a-z-]+", row[0])}
        for path in all_paths():
            with self.subTest(path):
                self.assertEqual(listed[" ".join(path) or "octavo"], help_of(*path).flags)

    def test_every_command_is_listed(self):
        table = next(t for t in tables(ROOT / "docs/command-line.md") if t[0][0] == "command")
        listed = {re.sub(r" [A-Z]+$", "", code_spans(row[0])[0]) for row in table[1:]}
        self.assertEqual(listed, {" ".join(path) for path in all_paths() if not help_of(*path).commands})

    def test_every_header_is_listed_with_names_that_it_has(self):
        rows = [row for table in tables(ROOT / "docs/api.md") if table[0][0] == "header" for row in table[1:]]
        listed = {code_spans(row[0])[0]: code_spans(row[1]) for row in rows}
        self.assertEqual(set(listed), {path.relative_to(HEADERS).as_posix() for path in HEADERS.rglob("*.h")})
        for header, names in listed.items():
            words = set(re.findall(r"\w+", (HEADERS / header).read_text()))
            with self.subTest(header):
                self.assertEqual([name for name in names if not set(name.split("::")) <= words], [])

    def test_links_lead_somewhere(self):
        for page in PAGES:
            for link in links(page):
                name, _, anchor = link.partition("#")
                target = page.parent / name if name else page
                with self.subTest(page=page.name, link=link):
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, anchors(target))

    def test_the_readme_lists_every_page(self):
        linked = {ROOT / link.partition("#")[0] for link in links(ROOT / "README.md")}
        self.assertEqual(set(PAGES) - linked, {ROOT / "README.md"})

    def test_every_block_is_code_that_is_tested_or_is_output(self):
        self.assertEqual([page.name for page in PAGES if "```" in prose(page)], [], "a fence is not closed")
        for block in blocks():
            with self.subTest(str(block)):
                if block.page != INSTALLATION_PAGE:
                    self.assertIn(block.language, ["cpp", "python", "sh", "text"])


if __name__ == "__main__":
    unittest.main()
