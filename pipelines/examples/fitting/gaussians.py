#!/usr/bin/env python3
"""Fits 2D Gaussians to a picture, and writes the target, the first guess and the fit side by side."""

import argparse
from pathlib import Path

import kiln
import numpy as np
from numpy.typing import NDArray

from common import Adam, Floats, compare, new_file, positive, read_picture, write_png

TILE = 16


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("output", type=new_file, help="the PNG to write")
    parser.add_argument("--target", type=Path, help="a picture to fit, in place of a painted sunset")
    parser.add_argument("--size", type=positive, default=256, help="the height in pixels")
    parser.add_argument("--count", type=positive, default=1000, help="how many Gaussians")
    parser.add_argument("--steps", type=positive, default=300, help="how many steps of Adam")
    parser.add_argument("--device", default="vulkan", help="any of `krun --list-devices`")
    options = parser.parse_args()

    splat = kiln.load(Path(__file__).with_suffix(".nzsl"), device=options.device).Splat
    target = read_picture(options.target, options.size) if options.target else paint_sunset(options.size)
    first, last = fit(splat, target, options.count, options.steps)
    write_png(options.output, np.hstack([target, first, last]))


def fit(splat: kiln.Kernel, target: Floats, count: int, steps: int) -> tuple[Floats, Floats]:
    """Gives the first picture and the last."""
    height, width, _ = target.shape
    # They start round, grey and half opaque, and large enough to leave no gaps.
    spacing = (width * height / count) ** 0.5
    centres = (np.random.default_rng(0).random((count, 2)) * (width, height)).astype(np.float32)
    shapes = np.tile(np.eye(2, dtype=np.float32) / (0.7 * spacing), (count, 1, 1))
    colors = np.full((count, 4), 0.5, np.float32)
    values = {"centres": centres, "shapes": shapes, "colors": colors}
    backward = splat.derivative(*values)
    optimizers = {name: Adam(array, steps) for name, array in values.items()}

    picture = np.zeros((height, width, 4), np.float32)
    for step in range(steps + 1):
        inputs = {**values, **list_by_tile(centres, shapes, width, height), "width": width, "height": height}
        splat.over((width, height))(**inputs, picture=picture)
        loss, picture_grad = compare(picture, target)
        if step == 0:
            first = picture[..., :3].copy()
        if step % 50 == 0 or step == steps:
            print(f"step {step}: loss {loss:.3g}", flush=True)
        if step == steps:
            break

        gradients = {f"{name}_grad": np.zeros_like(array) for name, array in values.items()}
        backward.over((width, height))(**inputs, picture_grad=picture_grad, **gradients)
        # A shape changes by a part of itself, so that large and small Gaussians adapt alike.
        shape_rate = 0.06 * np.linalg.norm(shapes, axis=(1, 2), keepdims=True)
        optimizers["centres"].step(gradients["centres_grad"], 0.1 * spacing)
        optimizers["shapes"].step(gradients["shapes_grad"], shape_rate)
        optimizers["colors"].step(gradients["colors_grad"], 0.05)
        colors.clip(0, 1, out=colors)
    return first, picture[..., :3]


def list_by_tile(centres: Floats, shapes: Floats, width: int, height: int) -> dict[str, NDArray[np.uint32]]:
    """For each tile, the Gaussians whose bounding boxes touch it."""
    # Beyond 3.4 standard deviations, the kernel skips even an opaque one as too faint.
    reach = 3.4 * np.linalg.norm(np.linalg.inv(shapes), axis=1) + TILE / 2
    in_column, in_row = (
        abs(np.arange(0, length, TILE)[:, None] + TILE / 2 - centres[:, axis]) < reach[:, axis]
        for axis, length in enumerate((width, height))
    )
    touches = (in_row[:, None] & in_column).reshape(-1, len(centres))
    lists, starts = touches.nonzero()[1], np.append(0, touches.sum(axis=1).cumsum())
    return {"lists": lists.astype(np.uint32), "starts": starts.astype(np.uint32)}


def paint_sunset(size: int) -> Floats:
    y, x = (np.mgrid[:size, :size, :1][:2] + 0.5) / size
    picture = (1 - y / 0.7) * (0.15, 0.2, 0.5) + y / 0.7 * (1.0, 0.55, 0.25)

    def paint(depth: NDArray[np.float64], color: tuple[float, float, float]) -> None:
        picture[:] += (0.5 + depth * size).clip(0, 1) * (color - picture)

    paint(0.13 - np.hypot(x - 0.65, y - 0.42), (1.0, 0.92, 0.6))
    for ridge, color in enumerate([(0.6, 0.3, 0.4), (0.36, 0.19, 0.36), (0.17, 0.11, 0.25)]):
        outline = 0.05 * np.sin((7 - ridge) * x + 2 * ridge) + 0.02 * abs(np.sin(13 * x + ridge))
        paint(y - 0.52 - 0.14 * ridge - outline, color)
    for across, top in (0.14, 0.45), (0.3, 0.62), (0.87, 0.66):
        paint(0.18 * (y - top) + 0.025 * ((y - top) * 14 % 1) * (y > top) - abs(x - across), (0.03, 0.07, 0.1))
    return np.asarray(picture, np.float32)


if __name__ == "__main__":
    main()
