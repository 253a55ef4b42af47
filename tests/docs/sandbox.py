"""Runs a snippet in a folder of its own, among tiny files of the names that the manual uses."""

import gzip
import os
import shutil
import struct
import subprocess
import tempfile
import zlib
from pathlib import Path

from command import COMMAND
from manual import ROOT

# A snippet finds no other program, so one that installs or fetches something fails instead.
PROGRAMS = ["cat", "mkdir", "openssl"]


def grey_png(shade, side=4):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(bytes([0] + [shade] * side) * side))
    return b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b"")


def write_files(folder):
    reviews = "review,sentiment\n" + "a fine film,positive\na dull film,negative\n" * 5
    files = {
        "reviews.csv": reviews.encode(),
        "reviews-1.csv": b"text,label\na fine film,1\na dull film,0\n",
        "passengers-1.csv": b"age,fare,deck,kin,survived\n30,7.25,3,0,0\n38,71.5,1,1,1\n",
        "new_reviews.txt": b"so fine\n",
        "old.h5": (ROOT / "tests/fixtures/legacy/convnet.h5").read_bytes(),
        "train-images-idx3-ubyte.gz": gzip.compress(struct.pack(">4I", 0x803, 1, 2, 2) + bytes(4)),
        **{f"photos/{name}/{i}.png": grey_png(i * 50) for name in ("cat", "dog") for i in range(2)},
    }
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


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
