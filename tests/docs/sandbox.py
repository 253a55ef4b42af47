"""Runs a snippet in a folder of its own, among tiny files of the names that the manual uses."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from command import COMMAND
from sample_files import write_files

# A snippet finds no other program, so one that installs or fetches something fails instead.
PROGRAMS = ["cat", "mkdir", "openssl"]


class Sandbox:
    def __init__(self, test):
        self.root = Path(tempfile.mkdtemp(prefix="octavo-docs-"))
        test.addCleanup(shutil.rmtree, self.root)
        (self.root / "bin").mkdir()
        (self.root / "bin/octavo").symlink_to(COMMAND)
        for name in PROGRAMS:
            (self.root / "bin" / name).symlink_to(shutil.which(name))
        write_files(self.root / "files")
        subprocess.run([os.environ["DOCS_MODELS"]], cwd=self.root / "files", check=True)

    def run(self, *arguments):
        folder = tempfile.mkdtemp(dir=self.root)
        shutil.copytree(self.root / "files", folder, dirs_exist_ok=True)
        environment = os.environ | {
            "PATH": str(self.root / "bin"),
            "HOME": folder,
            "OCTAVO_CACHE_DIR": "off",
            "OCTAVO_DATASETS_URL": "off",  # not an address, so a download is refused
        }
        return subprocess.run(
            arguments,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )
