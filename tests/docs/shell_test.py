"""Every shell block parses and gives the command flags that it has; those not marked otherwise also run."""

import re
import shlex
import shutil
import subprocess
import unittest

from command import help_of
from manual import blocks, is_guide
from sandbox import Sandbox

BASH = shutil.which("bash")
NETWORK = re.compile(r"://|--device[ =]\S*:|octavo worker")


def calls(code):
    """The arguments of each call of octavo."""
    for line in code.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        arguments = None
        for word in [*lexer, ";"]:
            if arguments is None:
                arguments = [] if word == "octavo" or word.endswith("bin/octavo") else None
            elif word == "trace" and "python -m octavo trace" in line:
                break  # it is Python's own, and its tests run it
            elif set(word) <= set(lexer.punctuation_chars):
                yield arguments
                arguments = None
            else:
                arguments.append(word)


def faults(arguments):
    path, rest = [], list(arguments)
    while rest and help_of(*path).commands and not rest[0].startswith("-"):
        if rest[0] not in help_of(*path).commands:
            return [f"no command {rest[0]}"]
        path.append(rest.pop(0))
    known = help_of(*path)
    given = {word.split("=")[0] for word in rest if word.startswith("--")}
    missing = set() if "--help" in given else known.required - given
    return [f"no flag {flag}" for flag in given - known.flags] + [f"needs {flag}" for flag in missing]


class ShellBlocks(unittest.TestCase):
    def test_the_check_finds_mistakes(self):
        code = "A=1 mpirun -n 2 octavo train m --data d \\\n --epoch 1 && bin/octavo data look  # octavo x"
        self.assertEqual(
            [faults(c) for c in calls(code)], [["no flag --epoch", "needs --out"], ["no command look"]]
        )

    def test_all_parse_and_name_real_flags(self):
        for block in blocks("sh"):
            with self.subTest(str(block)):
                parsed = subprocess.run(
                    [BASH, "-n"], input=block.code, capture_output=True, text=True, check=False
                )
                self.assertEqual(parsed.returncode, 0, parsed.stderr)
                self.assertEqual([fault for call in calls(block.code) for fault in faults(call)], [])

    def test_unmarked_ones_run(self):
        sandbox = Sandbox(self)
        runnable = [block for block in blocks("sh") if not block.not_run and not is_guide(block.page)]
        self.assertTrue(runnable)
        advice = "if it cannot run in a test, put <!-- not run: REASON --> on the line above it"
        for block in runnable:
            with self.subTest(str(block)):
                self.assertIsNone(NETWORK.search(block.code), f"it uses a network; {advice}")
                result = sandbox.run(BASH, "-euo", "pipefail", "-c", block.code)
                self.assertEqual(result.returncode, 0, f"{result.stderr}\n{advice}")
                # -e overlooks a failure before `&&`.
                self.assertNotRegex(result.stderr, "command not found|No such file", advice)
        print(f"{len(runnable)} of {len(blocks('sh'))} shell blocks were run")


if __name__ == "__main__":
    unittest.main()
