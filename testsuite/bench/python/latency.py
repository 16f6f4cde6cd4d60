#!/usr/bin/env python3
"""Times, beside Triton and PyTorch, how soon Python has a first result from source text, and what a launch costs.

Needs the kiln package, PyTorch, Triton and an NVIDIA GPU. Every result is checked.
"""

import importlib
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch

SAXPY = (Path(__file__).resolve().parents[3] / "pipelines/examples/saxpy.nzsl").read_text()
SOFTMAX = """
override Threads = 256u;
@group(0) @binding(0) var<storage> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<uniform> n: u32;
var<workgroup> parts: array<f32, Threads>;

fn reduce(t: u32, own: f32, adds: bool) -> f32 {
    parts[t] = own;
    for (var half = Threads / 2; half > 0; half /= 2) {
        workgroupBarrier();
        if t < half { parts[t] = select(max(parts[t], parts[t + half]), parts[t] + parts[t + half], adds); }
    }
    return workgroupUniformLoad(&parts[0]);
}

@compute @workgroup_size(Threads)
fn softmax(@builtin(local_invocation_index) t: u32, @builtin(workgroup_id) group: vec3u) {
    let row = group.x * n;
    var most = -3e38;
    for (var i = t; i < n; i += Threads) { most = max(most, x[row + i]); }
    most = reduce(t, most, false);
    var sum = 0.0;
    for (var i = t; i < n; i += Threads) { sum += exp(x[row + i] - most); }
    sum = reduce(t, sum, true);
    for (var i = t; i < n; i += Threads) { y[row + i] = exp(x[row + i] - most) / sum; }
}"""

# A large launch takes the merged version of a kernel, which is more code for the driver to compile.
ROWS, COLUMNS = (64, 65536), 1000
PROCESSES, ROUNDS, LAUNCHES = 3, 15, 1000


def first_result(compiler: str, kernel: str, rows: int) -> None:
    """In a fresh process, in which PyTorch has started CUDA: prints the seconds for the import, and for the rest."""
    x = torch.randn(rows, COLUMNS, device="cuda")
    y, expected = torch.zeros_like(x), 2 * x if kernel == "saxpy" else x.softmax(1)
    torch.cuda.synchronize()
    start = time.perf_counter()
    package = importlib.import_module(compiler)
    imported = time.perf_counter()
    match compiler, kernel:
        case "kiln", "saxpy":
            package.compile(SAXPY).Saxpy.over(y.numel())(a=2.0, x=x, y=y)
        case "kiln", _:
            package.compile(SOFTMAX, "wgsl").softmax[rows](x=x, y=y, n=COLUMNS)
        case _, "saxpy":
            importlib.import_module("triton_kernels").saxpy[-(-y.numel() // 1024),](2.0, x, y, y.numel(), BLOCK=1024)
        case _:
            importlib.import_module("triton_kernels").softmax[rows,](x, y, COLUMNS, BLOCK=1024)
    torch.cuda.synchronize()
    end = time.perf_counter()
    torch.testing.assert_close(y, expected)
    print(imported - start, end - imported)


def time_process(compiler: str, kernel: str, rows: int, triton_cache: str) -> list[float]:
    # The driver keeps what it has made of Kiln's PTX, as Triton keeps its own.
    environment = os.environ | {"TRITON_CACHE_DIR": triton_cache, "CUDA_CACHE_DISABLE": "1"}
    shown = subprocess.check_output(
        [sys.executable, "-B", __file__, compiler, kernel, str(rows)], env=environment, text=True
    )
    return [float(word) * 1e3 for word in shown.split()]


def compare_first_results() -> None:
    print(f"{'first result, ms':<24}{'Kiln':>8}{'Triton':>8}{'ratio':>8}{'Triton, cached':>16}{'imports':>16}")
    for kernel, rows in itertools.product(("saxpy", "softmax"), ROWS):
        samples = []
        for _ in range(PROCESSES):
            with tempfile.TemporaryDirectory() as cache:
                samples.append(
                    [ms for name in ("kiln", "triton", "triton") for ms in time_process(name, kernel, rows, cache)]
                )
        our_import, ours, their_import, theirs, _, cached = map(statistics.median, zip(*samples, strict=True))
        imports = f"{our_import:.0f} and {their_import:.0f}"
        print(
            f"{f'{kernel}, {rows} rows':<24}{ours:8.1f}{theirs:8.0f}{theirs / ours:7.1f}x{cached:16.0f}{imports:>16}",
            flush=True,
        )


def compare_launches() -> None:
    import kiln

    import triton_kernels

    x, y, z = (torch.ones(256, device="cuda") for _ in range(3))
    module, softmax = kiln.compile(SAXPY), kiln.compile(SOFTMAX, "wgsl").softmax
    operator = module.Saxpy.as_torch_op("bench::saxpy", workgroups=lambda _: 1)
    adding: dict[str, Callable[[], object]] = {
        "PyTorch, y.add_(x, alpha=2)": lambda: y.add_(x, alpha=2.0),
        "Kiln": lambda: module.Saxpy[1](a=2.0, x=x, y=y),
        "Kiln, as an operator": lambda: operator(x, y, 2.0),
        "Triton": lambda: triton_kernels.saxpy[1,](2.0, x, y, 256, BLOCK=256),
    }
    launches = adding | {
        "PyTorch, torch.add(x, x)": lambda: torch.add(x, x),
        "Kiln, a uniform and an option": lambda: softmax[1](x=x, y=z, n=256, Threads=32),
    }
    times: dict[str, list[float]] = {name: [] for name in launches}
    for _ in range(ROUNDS):
        for name, launch in launches.items():
            torch.cuda.synchronize()
            start = time.perf_counter()
            for _ in range(LAUNCHES):
                launch()
            times[name].append((time.perf_counter() - start) / LAUNCHES * 1e6)
    assert y.eq(1 + 2 * len(adding) * ROUNDS * LAUNCHES).all() and z.eq(1 / 256).all()
    medians = {name: statistics.median(own) for name, own in times.items()}
    print(f"\n{'a launch, on the host':<32}{'us':>6}{'ratio':>8}")
    for name, cost in medians.items():
        print(f"{name:<32}{cost:6.1f}{cost / medians[next(iter(adding))]:7.2f}x")


if __name__ == "__main__":
    if sys.argv[1:]:
        first_result(sys.argv[1], sys.argv[2], int(sys.argv[3]))
    else:
        print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
        compare_first_results()
        compare_launches()
