"""What the two examples share: Adam, the loss, and PNG files."""

import argparse
import math
import struct
import sys
import zlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


class Adam:
    """Moves an array in place, with a rate that falls to zero over `steps`."""

    def __init__(self, values: Floats, steps: int) -> None:
        self.values, self.steps, self.taken = values, steps, 0
        self.mean, self.mean_square = np.zeros_like(values), np.zeros_like(values)

    def step(self, gradient: Floats, rate: float | Floats) -> None:
        decay = 0.5 + 0.5 * math.cos(math.pi * self.taken / self.steps)
        self.taken += 1
        self.mean += 0.1 * (gradient - self.mean)
        self.mean_square += 0.05 * (gradient**2 - self.mean_square)
        mean, mean_square = self.mean / (1 - 0.9**self.taken), self.mean_square / (1 - 0.95**self.taken)
        self.values -= rate * decay * mean / (np.sqrt(mean_square) + 1e-12)


def compare(picture: Floats, target: Floats) -> tuple[float, Floats]:
    """The mean squared error of an RGBA picture's colours, and its gradient."""
    error = picture[..., :3] - target
    gradient = np.zeros_like(picture)
    gradient[..., :3] = 2 * error / error.size
    return float(np.mean(error**2)), gradient


def read_picture(path: Path, height: int) -> Floats:
    """Its colours, scaled to this height."""
    try:
        from PIL import Image

        with Image.open(path) as image:
            scaled = image.convert("RGB").resize((max(1, round(image.width * height / image.height)), height))
    except ImportError:
        sys.exit(f"reading {path} needs Pillow: pip install pillow")
    except OSError as error:
        sys.exit(f"cannot read {path}: {error}")
    return np.asarray(scaled, np.float32) / np.float32(255)


def write_png(path: Path, colors: Floats) -> None:
    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    height, width, _ = colors.shape
    rows = b"".join(b"\0" + row.tobytes() for row in (colors.clip(0, 1) * 255).round().astype(np.uint8))
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b""))


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text} is no positive integer")
    return int(text)


def new_file(text: str) -> Path:
    """Fails before the fit, and not after it."""
    path = Path(text)
    if path.is_dir() or not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"{text} is a folder, or in none that exists")
    return path
