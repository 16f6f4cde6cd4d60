#!/usr/bin/env python3
"""Finds the materials of a row of balls from a rendering, and writes the target, the first guess and the fit in rows."""

import argparse
from pathlib import Path

import kiln
import numpy as np

from common import Adam, Floats, compare, new_file, positive, read_picture, write_png

# Gold, red plastic and blue clay. The fit sees only their picture.
HIDDEN = {
    "colors": np.array([[1.0, 0.71, 0.29], [0.7, 0.04, 0.03], [0.1, 0.3, 0.65]], np.float32),
    "metallics": np.array([1.0, 0.0, 0.2], np.float32),
    "roughnesses": np.array([0.35, 0.25, 0.8], np.float32),
}
LEAST = {"colors": 0.0, "metallics": 0.0, "roughnesses": 0.05}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("output", type=new_file, help="the PNG to write")
    parser.add_argument("--target", type=Path, help="a picture to fit: a row of squares, each filled by a ball")
    parser.add_argument("--size", type=positive, default=256, help="the height of a row in pixels")
    parser.add_argument("--steps", type=positive, default=300, help="how many steps of Adam")
    parser.add_argument("--device", default="vulkan", help="any of `krun --list-devices`")
    options = parser.parse_args()

    kernel = kiln.load(Path(__file__).with_suffix(".nzsl"), device=options.device).Render
    size = options.size
    target = read_picture(options.target, size) if options.target else render(kernel, HIDDEN, size)[..., :3]
    balls, spare = divmod(target.shape[1], size)
    if spare:
        parser.error(f"{options.target} is no row of squares: its width must be a multiple of its height")

    materials = {name: np.full((balls, *array.shape[1:]), 0.5, np.float32) for name, array in HIDDEN.items()}
    first = render(kernel, materials, size)
    fit(kernel, materials, target, options.steps)
    for ball, (color, metallic, roughness) in enumerate(zip(*materials.values(), strict=True)):
        channels = " ".join(f"{channel:.3f}" for channel in color)
        print(f"ball {ball}: colour {channels}, metallic {metallic:.3f}, roughness {roughness:.3f}")
    write_png(options.output, np.vstack([target, first[..., :3], render(kernel, materials, size)[..., :3]]))


def render(kernel: kiln.Kernel, materials: dict[str, Floats], size: int) -> Floats:
    width = size * len(materials["colors"])
    picture = np.zeros((size, width, 4), np.float32)
    kernel.over((width, size))(**materials, size=size, picture=picture)
    return picture


def fit(kernel: kiln.Kernel, materials: dict[str, Floats], target: Floats, steps: int) -> None:
    size, width, _ = target.shape
    backward = kernel.derivative(*materials)
    optimizers = {name: Adam(array, steps) for name, array in materials.items()}
    for step in range(steps + 1):
        loss, picture_grad = compare(render(kernel, materials, size), target)
        if step % 50 == 0 or step == steps:
            print(f"step {step}: loss {loss:.3g}", flush=True)
        if step == steps:
            break

        gradients = {f"{name}_grad": np.zeros_like(array) for name, array in materials.items()}
        backward.over((width, size))(**materials, size=size, picture_grad=picture_grad, **gradients)
        for name, array in materials.items():
            optimizers[name].step(gradients[f"{name}_grad"], 0.05)
            array.clip(LEAST[name], 1, out=array)


if __name__ == "__main__":
    main()
