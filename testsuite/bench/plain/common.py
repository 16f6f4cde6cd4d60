"""What the CUDA and the Vulkan comparison share: running tools, checking results and taking means."""

import math
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from kernel import Kernel

# Where a ray grazes a sphere, each step doubles a rounding error.
SHARE_OF_OUTLIERS = {"ray_march": 1e-4}
# Each word holds two floats cut to 16-bit integers, which one rounding can move by one.
PACKS_SAMPLES = {"mix_tracks"}


def require_tools(*tools: str) -> None:
    if missing := [tool for tool in tools if not shutil.which(tool)]:
        sys.exit(f"not on PATH: {', '.join(missing)}")


def run_tool(*command: str | Path) -> subprocess.CompletedProcess[str]:
    """Shows the tool's errors if it fails, and leaves it to the caller to carry on."""
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(f"{' '.join(map(str, command))} failed with status {result.returncode}", file=sys.stderr)
        print(result.stderr or result.stdout, file=sys.stderr)
    return result


def agrees(kernel: Kernel, seen: Any, wanted: Any) -> bool:
    """Compares two NumPy or two CuPy arrays. Integers must be equal, and floats near."""
    if seen.dtype.kind == "f":
        is_near = abs(seen - wanted) <= 1e-3 + 1e-3 * abs(wanted)
    elif kernel.name in PACKS_SAMPLES:
        is_near = abs(seen.view("uint16").astype("int32") - wanted.view("uint16").astype("int32")) <= 1
    else:
        is_near = seen == wanted
    differences, size = int((~is_near).sum()), int(is_near.size)
    if differences <= size * SHARE_OF_OUTLIERS.get(kernel.name, 0):
        return True
    print(f"{kernel.name}: {differences} of {size} elements differ", file=sys.stderr)
    return False


def geometric_mean(ratios: Iterable[float]) -> float:
    """NaN if any ratio is, so that a failure cannot improve a mean."""
    logarithms = [math.log(ratio) for ratio in ratios]
    return math.exp(sum(logarithms) / len(logarithms))


def cell(number: float, spec: str, unit: str = "") -> str:
    """A column of a table. NaN stands for a wrong result, or for none."""
    return ("FAILED" if math.isnan(number) else f"{number:{spec}}{unit}").rjust(10)
