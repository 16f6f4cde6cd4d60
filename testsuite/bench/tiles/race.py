#!/usr/bin/env python3
"""Times the examples with tiles beside cuBLAS, Triton and PyTorch's attention, after checking every result.

Needs the kiln package, PyTorch, Triton and an NVIDIA GPU. With --check it only runs small, odd sizes, for each architecture
that the card can run; that is also the work to give compute-sanitizer.
"""

import argparse
import collections
import functools
import math
import statistics
import sys
from collections.abc import Callable

import torch
import triton

from jobs import Job, Work, attention, product

ROUNDS = 6
OLDER_ARCHITECTURES = [75, 80]

bf16, f32 = functools.partial(product, torch.bfloat16), functools.partial(product, torch.float32)
# The mean against Triton is over these.
PRODUCTS = [(4096, 4096, 4096), (8192, 8192, 8192), (2000, 11008, 4096), (16, 14336, 4096)]
OTHERS: list[Callable[[], Job]] = [
    lambda: bf16(4088, 4104, 4072),
    lambda: bf16(4097, 4099, 4093),
    lambda: f32(4096, 4096, 4096),
    lambda: f32(4097, 4099, 4093),
    lambda: attention(4, 32, 4096, 128, False),
    lambda: attention(4, 32, 4096, 128, True),
    lambda: attention(4, 32, 4001, 128, False),
    lambda: attention(4, 32, 4001, 128, True),
    lambda: attention(4, 32, 4096, 64, False),
]
SMALL: list[Callable[[], Job]] = [
    lambda: bf16(300, 520, 392),
    lambda: bf16(131, 259, 333),
    lambda: bf16(1, 1, 1),
    lambda: f32(300, 520, 392),
    lambda: f32(131, 259, 333),
    lambda: attention(1, 3, 1001, 128, False),
    lambda: attention(1, 3, 1001, 128, True),
    lambda: attention(2, 1, 333, 80, True),
    lambda: attention(1, 2, 257, 37, False),
]


def times_ms(works: dict[str, Work]) -> dict[str, float]:
    """Each is replayed as a graph, so that no host's overhead counts, and in turns, since a hot card is slower."""
    graphs = {}
    for name, work in works.items():
        work()
        graphs[name] = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graphs[name]):
            work()
    times: dict[str, list[float]] = {name: [] for name in works}
    order = collections.deque(works)
    for _ in range(ROUNDS):
        for name in order:
            times[name].append(float(triton.testing.do_bench(graphs[name].replay, return_mode="median")))
        order.rotate()
    return {name: statistics.median(own) for name, own in times.items()}


def race(job: Job, arch: str) -> dict[str, float]:
    """Gives Kiln's speed over each peer's, or NaN for a wrong result."""
    is_right = job.is_right(job.run(arch))
    times = times_ms({"Kiln": job.launch(arch), **job.peers})
    ours = times.pop("Kiln") if is_right else math.nan
    others = "".join(f"  {name:>14} {ms:7.3f} {ms / ours:5.2f}x" for name, ms in times.items())
    print(f"{job.name:<42} {ours:7.3f} {job.operations / ours / 1e9:7.0f}{others}", flush=True)
    return {name: ms / ours for name, ms in times.items()}


def check(job: Job, architectures: list[str]) -> bool:
    results = [job.run(arch) for arch in architectures]
    verdicts = [job.is_right(result) for result in results]
    cells = [
        f"{arch} {'WRONG' if not is_right else 'same bits' if result.equal(results[0]) else 'right'}"
        for arch, result, is_right in zip(architectures, results, verdicts, strict=True)
    ]
    print(f"{job.name:<42} {', '.join(cells)}", flush=True)
    return all(verdicts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="time nothing")
    only_checks = parser.parse_args().check
    major, minor = torch.cuda.get_device_capability()
    number = 10 * major + minor
    arch = f"sm_{number}{'a' if number == 90 else ''}"
    torch.manual_seed(0)
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, Triton {triton.__version__}")
    architectures = [arch, *(f"sm_{older}" for older in reversed(OLDER_ARCHITECTURES) if older < number)]
    verdicts = [check(make(), architectures) for make in SMALL]
    if not only_checks:
        print(f"\n{'With --arch ' + arch:<42} Kiln ms TFLOP/s  each peer's ms, and Kiln's speed over it")
        speeds = [race(bf16(*shape), arch) for shape in PRODUCTS]
        mean = math.prod(speed["Triton"] for speed in speeds) ** (1 / len(speeds))
        print(f"Geometric mean of these over Triton: {mean:.2f}x")
        speeds += [race(make(), arch) for make in OTHERS]
        verdicts += [not math.isnan(ratio) for speed in speeds for ratio in speed.values()]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
