"""Tiny data files of the names that the manual uses."""

import gzip
import math
import struct
import zlib

from manual import ROOT


def grey_png(shade, side=4):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(bytes([0] + [shade] * side) * side))
    return b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b"")


def table(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows), ""]).encode()


def tables():
    reviews = [("a fine film", "positive"), ("a dull film", "negative")] * 5
    plans = [("basic", "no"), ("plus", "yes"), ("", "no")]
    customers = [(f"{i:05}", "2023-04-02", 20 + i, 900 * (i % 7) or "", *plans[i % 3]) for i in range(40)]
    return {
        "reviews.csv": table("review,sentiment", reviews),
        "reviews-1.csv": table("text,label", [("a fine film", 1), ("a dull film", 0)]),
        "passengers-1.csv": table("age,fare,deck,kin,survived", [(30, 7.25, 3, 0, 0), (38, 71.5, 1, 1, 1)]),
        "customers.csv": table("id,joined,age,income,plan,left", customers),
        "new_customers.csv": table("id,age,income,plan", [("00251", 30, "", "gold")]),
        "power.csv": table("hour,load,temperature", [(i, math.sin(i / 4), i % 24) for i in range(200)]),
    }


def images():
    photos = {f"photos/{name}/{i}.png": name for name in ("cat", "dog") for i in range(3)}
    return {
        **{path: grey_png(i * 40) for i, path in enumerate(photos)},
        "labels.csv": table("path,animal", photos.items()),
        "new_photos/1.png": grey_png(100),
        **{f"scenes/images/{i}.png": grey_png(i * 100) for i in range(3)},
        **{f"scenes/masks/{i}.png": grey_png(i) for i in range(3)},
    }


def write_files(folder):
    others = {
        "new_reviews.txt": b"so fine\n",
        "old.h5": (ROOT / "tests/fixtures/legacy/convnet.h5").read_bytes(),
        "train-images-idx3-ubyte.gz": gzip.compress(struct.pack(">4I", 0x803, 1, 2, 2) + bytes(4)),
    }
    for name, content in (tables() | images() | others).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
