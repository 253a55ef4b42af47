"""Runs the `octavo` command that the package holds, or `run` or `trace`, which need Python."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn


def main() -> NoReturn:
    if sys.argv[1:2] == ["run"]:
        from octavo import _run_command

        _run_command.main(sys.argv[2:])
        sys.exit()
    if sys.argv[1:2] == ["trace"]:
        from octavo._tracing import command as trace

        sys.exit(trace.main(sys.argv[2:]))
    # Python ignores these, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    command = str(Path(__file__).parent / "bin" / "octavo")
    os.execv(command, [command, *sys.argv[1:]])


if __name__ == "__main__":
    main()
