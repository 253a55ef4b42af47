"""Every C++ block compiles against the shared library; those not marked otherwise also run."""

import os
import shlex
import subprocess
import unittest
from pathlib import Path

from manual import blocks
from sandbox import Sandbox

PREAMBLES = Path(__file__).resolve().parent / "preambles"
LIBRARY = Path(os.environ["DOCS_LIBRARY"])


def is_program(block):
    return "int main(" in block.code


def located(block):
    """So that the compiler's messages name the page."""
    return f'#line {block.line} "{block.page}"\n{block.code}'


def one_program(fragments):
    """It runs the fragment whose number it is given. They share it, since headers are slow to compile."""
    source = "#include <octavo/octavo.h>\n#include <iostream>\nnamespace ov = octavo;\n"
    for number, block in enumerate(fragments):
        preamble = PREAMBLES / f"{block.page.stem}.inc"
        include = f'#include "{preamble}"' if preamble.exists() else ""
        source += f"void fragment_{number}() {{\n{include}\n{{\n{located(block)}}}\n}}\n"
    names = ", ".join(f"fragment_{number}" for number in range(len(fragments)))
    return (
        source
        + f"void (*all[])() = {{{names}}};\nint main(int, char** argv) {{ all[std::stoi(argv[1])](); }}\n"
    )


class CppBlocks(unittest.TestCase):
    def setUp(self):
        self.sandbox = Sandbox(self)

    def compile(self, source):
        program = self.sandbox.root / "program"
        program.with_suffix(".cc").write_text(source)
        line = [*shlex.split(os.environ["DOCS_COMPILER"]), "-O0", program.with_suffix(".cc"), "-o", program]
        result = subprocess.run(
            [*line, LIBRARY, f"-Wl,-rpath,{LIBRARY.parent}"], capture_output=True, text=True, check=False
        )
        self.assertEqual(result.returncode, 0, result.stderr)
        return program

    def run_unless_marked(self, block, *arguments):
        if not block.not_run:
            self.assertNotIn("://", block.code, "it uses a network; put <!-- not run: REASON --> above it")
            result = self.sandbox.run(*arguments)
            self.assertEqual(result.returncode, 0, result.stderr)

    def test_whole_programs(self):
        programs = [block for block in blocks("cpp") if is_program(block)]
        self.assertTrue(programs)
        for block in programs:
            with self.subTest(str(block)):
                self.run_unless_marked(block, self.compile(located(block)))

    def test_fragments(self):
        fragments = [block for block in blocks("cpp") if not is_program(block)]
        self.assertLessEqual({path.stem for path in PREAMBLES.iterdir()}, {b.page.stem for b in fragments})
        program = self.compile(one_program(fragments))
        for number, block in enumerate(fragments):
            with self.subTest(str(block)):
                self.run_unless_marked(block, program, str(number))
        print(f"{sum(not block.not_run for block in fragments)} of {len(fragments)} fragments were run")


if __name__ == "__main__":
    unittest.main()
