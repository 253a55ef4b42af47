"""The built command's subcommands and flags, as its --help gives them."""

import functools
import os
import re
import subprocess
from dataclasses import dataclass

COMMAND = os.environ["DOCS_COMMAND"]


@dataclass(frozen=True)
class Help:
    commands: list[str]
    flags: set[str]
    required: set[str]


@functools.cache
def help_of(*path):
    text = subprocess.run([COMMAND, *path, "--help"], capture_output=True, text=True, check=True).stdout
    listed = re.search(r"^Commands.*\n((?:.+\n)+)", text, re.MULTILINE)
    return Help(
        commands=re.findall(r"^  ([a-z]+)", listed[1], re.MULTILINE) if listed else [],
        flags=set(re.findall(r"^  (--[a-z-]+)", text, re.MULTILINE)),
        required=set(re.findall(r"--[a-z-]+", re.search(r"^Usage.*", text, re.MULTILINE)[0])),
    )


def all_paths(*path):
    """Such as ("data", "inspect"). The empty one is the command itself."""
    yield path
    for name in help_of(*path).commands:
        yield from all_paths(*path, name)
