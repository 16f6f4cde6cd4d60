"""Runs and times kernels on the GPU, through CuPy."""

import itertools
import json
import math
import statistics
import struct
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import cupy as cp
import numpy as np

from common import agrees
from kernel import Buffer, Kernel

Launch = Callable[[], object]

REPLAYS = 25
# A graph holds this long a row of launches, so that the host's time for each does not count.
GRAPH_MS = 0.5


def median_ms(launch: Launch) -> float:
    """The time of one launch."""
    return _replay(launch, max(1, round(GRAPH_MS / _replay(launch, 1, 3))), REPLAYS)


def _replay(launch: Launch, launches: int, replays: int) -> float:
    cp.cuda.Device().synchronize()
    with cp.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        for _ in range(launches):
            launch()
        graph = stream.end_capture()
        events = [cp.cuda.Event() for _ in range(replays + 3)]
        for event in events:
            graph.launch(stream)
            event.record()
        stream.synchronize()
    times: list[float] = [cp.cuda.get_elapsed_time(a, b) for a, b in itertools.pairwise(events[2:])]
    return statistics.median(times) / launches


def random_array(buffer: Buffer) -> Any:
    if buffer.scalar == "float":
        return cp.random.rand(buffer.count, dtype=cp.float32)
    array = cp.random.randint(0, buffer.limit, buffer.count, cp.uint32)
    return cp.sort(array) if buffer.is_sorted else array


class Problem:
    """A kernel with its data."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.buffers = {name: random_array(buffer) for name, buffer in kernel.buffers().items()}
        self.initial = {name: self.buffers[name].copy() for name in kernel.outputs}
        self.scalars = [np.float32(v) if isinstance(v, float) else np.uint32(v) for v in kernel.scalars.values()]

    def results(self, launch: Launch) -> list[Any]:
        for name, initial in self.initial.items():
            self.buffers[name][:] = initial
        launch()
        return [self.buffers[name].copy() for name in self.initial]

    def gives(self, launch: Launch, expected: list[Any]) -> bool:
        return all(agrees(self.kernel, *pair) for pair in zip(self.results(launch), expected, strict=True))

    def nvcc(self, cubin: Path) -> Launch:
        function = cp.RawModule(path=str(cubin)).get_function("kernel")
        arguments = (*self.buffers.values(), *self.scalars)
        return lambda: function(tuple(self.kernel.workgroups()), self.kernel.size(), arguments)

    def kiln(self, code: Path) -> Launch:
        arrays = list(self.buffers.values())
        values = b"".join(scalar.tobytes() for scalar in self.scalars)
        return launch_ptx(code, self.kernel.workgroups(), values, lambda it: arrays[it["binding"]["binding"]])


def launch_ptx(
    code: Path,
    counts: Sequence[int],
    values: bytes,
    array_of: Callable[[dict[str, Any]], Any],
    entry_suffix: str = "",
) -> Launch:
    """Launches the first entry point whose name has the suffix, as the reflection beside `code` says."""
    reflection = json.loads(code.with_suffix(".json").read_text(encoding="utf-8"))
    entry = next(entry for entry in reflection["entry_points"] if entry["name"].endswith(entry_suffix))
    if unmerged := entry.get("unmerged"):
        merged = entry["kernel"]["workgroups_per_block"]
        if math.prod(count // each for count, each in zip(counts, merged, strict=True)) < unmerged["below_blocks"]:
            entry = unmerged

    def argument(parameter: dict[str, Any]) -> Any:
        if parameter["kind"] == "workgroup_count":
            return np.uint32(counts[parameter["axis"]])
        if parameter["kind"] == "value":
            block = values.ljust(parameter["size"], b"\0")
            # CuPy passes an array of one record by value.
            return np.array([struct.unpack(f"{len(block) // 4}I", block)], "u4," * (len(block) // 4))
        array = array_of(reflection["resources"][parameter["resource"]])
        return array if parameter["kind"] == "pointer" else np.uint64(array.nbytes)

    shape = entry["kernel"]
    arguments = tuple(argument(parameter) for parameter in shape["parameters"])
    function = cp.RawModule(path=str(code)).get_function(entry["symbol"])
    if shared_bytes := shape["dynamic_shared_bytes"]:
        function.max_dynamic_shared_size_bytes = shared_bytes
    grid = tuple(-(-count // each) for count, each in zip(counts, shape["workgroups_per_block"], strict=True))
    return lambda: function(grid, tuple(shape["block"]), arguments, shared_mem=shared_bytes)
