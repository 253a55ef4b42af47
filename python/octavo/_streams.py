"""Where the library's text goes. A notebook shows Python's streams, and not those of the process."""

import sys

from octavo._core import Display


def display() -> Display:
    if "ipykernel" in sys.modules:
        return Display.notebook
    # Replacements for sys.stdout often have only `write` and `flush`.
    return Display.terminal if hasattr(sys.stdout, "isatty") and sys.stdout.isatty() else Display.log


def write(stream_name: str, text: bytes) -> None:
    print(text.decode(errors="replace"), end="", file=getattr(sys, stream_name), flush=True)
