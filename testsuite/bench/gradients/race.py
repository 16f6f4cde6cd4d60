#!/usr/bin/env python3
"""Times five of Kiln's backward kernels beside hand-written ones, Slang's and PyTorch's, after checking every gradient.

Kiln, the hand and Slang each have one launch, which starts from the inputs and the output's gradient, and adds into the
gradients. PyTorch has less to do: its forward pass, whose results it keeps, is not timed, and it adds into nothing.

Needs kiln, slangc and nvcc on PATH, CuPy, PyTorch, and 16 GiB on the card. Exits 1 at the end if any was wrong.
"""

import argparse
import math
import re
import struct
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import cupy as cp
import numpy as np
import torch
import triton

sys.path.append(str(Path(__file__).resolve().parents[1] / "plain"))
from common import cell, geometric_mean, require_tools, run_tool
from generate import KERNELS, SLANG_BUILDS, WRT, generate, parse_with_kernels, run_all
from gpu import Launch, launch_ptx, median_ms
from problems import PROBLEMS, Problem

# The most that a gradient may be off, as a part of its norm. Each lane of a vector counts by itself.
TOLERANCE = 2e-3


@dataclass(frozen=True)
class Times:
    """In ms. NaN stands for a wrong result, or for none."""

    kiln: float
    hand: float
    slang_builds: dict[str, float]
    pytorch: float

    def slang(self) -> float:
        return min((ms for ms in self.slang_builds.values() if not math.isnan(ms)), default=math.nan)

    def ratios(self) -> list[float]:
        return [self.kiln / peer for peer in (self.hand, self.slang(), self.pytorch)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--code", type=Path, metavar="DIR", help="what generate.py wrote, in place of kiln and slangc")
    options = parse_with_kernels(parser)
    if options.code and options.flags:
        parser.error("with --code, give --flags to generate.py")
    require_tools("nvcc")
    torch.set_default_device("cuda")
    release = re.findall(r"release ([\d.]+)", run_tool("nvcc", "--version").stdout)[0]

    rows = {}
    with tempfile.TemporaryDirectory() as temporary:
        cubins = Path(temporary)
        code = options.code or cubins
        if not options.code:
            generate(code, options.names, options.flags)
        compile_cuda(code, cubins, options.names)

        print(f"{torch.cuda.get_device_name()}, nvcc {release}, PyTorch {torch.__version__}")
        print("Backward passes in ms, and then Kiln's time over each peer's")
        print(f"{'kernel':14}" + "".join(f"{word:>10}" for word in ["Kiln", *["by hand", "Slang", "PyTorch"] * 2]))
        for name in options.names:
            torch.manual_seed(0)
            problem = PROBLEMS[name]()
            times = rows[name] = Race(name, problem).run(code, cubins)
            cells = [cell(ms, ".3f") for ms in (times.kiln, times.hand, times.slang(), times.pytorch)]
            cells += [cell(ratio, ".2f", "x") for ratio in times.ratios()]
            print(f"{name:14}{''.join(cells)}  {problem.size}", flush=True)
    means = [geometric_mean(column) for column in zip(*(times.ratios() for times in rows.values()), strict=True)]
    print(f"{'geometric mean':54}" + "".join(cell(mean, ".2f", "x") for mean in means))

    print(f"\nSlang's time is the least of these\n{'':14}" + "".join(f"{build:>20}" for build in SLANG_BUILDS))
    for name, times in rows.items():
        print(f"{name:14}" + "".join(cell(ms, ".3f").rjust(20) for ms in times.slang_builds.values()))
    return 1 if any(math.isnan(mean) for mean in means) else 0


def compile_cuda(code: Path, cubins: Path, names: list[str]) -> None:
    """With fast maths, since Kiln's PTX uses the special function unit too."""
    major, minor = torch.cuda.get_device_capability()
    nvcc = ["nvcc", "-O3", "-w", "-std=c++17", f"-arch=sm_{major}{minor}", "--use_fast_math", "-cubin"]
    sources = [KERNELS / f"{name}.cu" for name in names]
    sources += [code / f"{name}.{build}.cu" for name in names for build in SLANG_BUILDS]
    run_all([*nvcc, source, "-o", cubins / f"{source.stem}.cubin"] for source in sources)


class Race:
    """One kernel's buffers, and the gradients that PyTorch gives for them."""

    def __init__(self, name: str, problem: Problem) -> None:
        self.name, self.problem = name, problem
        self.output_grad, self.expected, self.pytorch_ms = run_autograd(problem, WRT[name])
        torch.cuda.empty_cache()
        tensors = problem.inputs | {f"{problem.output}_grad": self.output_grad.clone()}
        tensors |= {f"{key}_grad": torch.zeros(grad.shape) for key, grad in self.expected.items()}
        self.tensors = tensors
        self.arrays = {key: cp.asarray(tensor.view(-1)) for key, tensor in tensors.items()}
        self.scalars = [np.float32(it) if isinstance(it, float) else np.uint32(it) for it in problem.scalars.values()]
        self.scalar_bytes = b"".join(scalar.tobytes() for scalar in self.scalars)

    def run(self, code: Path, cubins: Path) -> Times:
        ptx, hand = code / f"{self.name}.ptx", cubins / f"{self.name}.cubin"
        slang = {build: cubins / f"{self.name}.{build}.cubin" for build in SLANG_BUILDS}
        return Times(
            self.time("Kiln", self.kiln(ptx)) if ptx.exists() else math.nan,
            self.time("by hand", self.by_hand(hand)) if hand.exists() else math.nan,
            {key: self.time(f"Slang, {key}", self.slang(it)) if it.exists() else math.nan for key, it in slang.items()},
            self.pytorch_ms,
        )

    def kiln(self, ptx: Path) -> Launch:
        arrays = self.arrays | {self.problem.output: cp.zeros(self.output_grad.numel(), cp.float32)}
        return launch_ptx(ptx, self.problem.grid.counts, self.scalar_bytes, lambda it: arrays[it["name"]], "_backward")

    def by_hand(self, cubin: Path) -> Launch:
        function = cp.RawModule(path=str(cubin)).get_function("backward")
        grid = self.problem.hand_grid or self.problem.grid
        return lambda: function(grid.counts, grid.block, (*self.arrays.values(), *self.scalars))

    def slang(self, cubin: Path) -> Launch:
        """Slang's globals are one constant, in which a buffer is a pointer and a count. It checks no index."""
        module = cp.RawModule(path=str(cubin))
        block = b"".join(struct.pack("QQ", it.data.ptr, it.size) for it in self.arrays.values()) + self.scalar_bytes
        cp.ndarray(len(block), cp.uint8, module.get_global("SLANG_globalParams")).set(np.frombuffer(block, np.uint8))
        function = module.get_function("backward")
        return lambda: function(self.problem.grid.counts, self.problem.grid.block, ())

    def time(self, who: str, launch: Launch) -> float:
        output_grad = f"{self.problem.output}_grad"
        self.tensors[output_grad].copy_(self.output_grad)
        # Starting from the answer shows that the kernel adds.
        for key, wanted in self.expected.items():
            self.tensors[f"{key}_grad"].copy_(wanted)
        launch()
        for key, wanted in self.expected.items():
            error = relative_error(self.tensors[f"{key}_grad"] - wanted, wanted)
            if not error <= TOLERANCE:
                print(f"{self.name}, {who}: {key}_grad is off by {error:.2g} of its norm", file=sys.stderr)
                return math.nan
        if self.tensors[output_grad].equal(self.output_grad):
            return median_ms(launch)

        # The kernel uses up the output's gradient. Each launch gets it anew, and that copy does not count.
        def restore() -> None:
            cp.copyto(self.arrays[output_grad], original)

        original = cp.asarray(self.output_grad.view(-1))
        return median_ms(lambda: [step() for step in (restore, launch)]) - median_ms(restore)


def run_autograd(problem: Problem, wrt: list[str]) -> tuple[torch.Tensor, dict[str, torch.Tensor], float]:
    """A random gradient of the output, the gradients that follow from it, and the time for those as a graph."""
    given = problem.inputs | problem.scalars
    leaves = {key: torch.as_tensor(given[key]).detach().requires_grad_() for key in wrt}
    # A backward pass runs on the stream of its forward pass, and the default stream cannot be captured.
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        output = problem.model(**given | leaves)
        output_grad = torch.randn(output.shape)
        gradients = torch.autograd.grad(output, list(leaves.values()), output_grad, retain_graph=True)
    with torch.cuda.graph(graph, stream=stream):
        torch.autograd.grad(output, list(leaves.values()), output_grad, retain_graph=True)
    ms = float(triton.testing.do_bench(graph.replay, return_mode="median"))
    return output_grad, dict(zip(wrt, gradients, strict=True)), ms


def relative_error(seen: torch.Tensor, wanted: torch.Tensor) -> float:
    """The greatest of any lane, if the elements are small vectors or matrices."""
    lanes = wanted[0].numel() if wanted.dim() > 1 and wanted[0].numel() <= 8 else 1
    error, size = (it.reshape(-1, lanes).norm(dim=0) for it in (seen - wanted, wanted))
    return float((error / size.clamp(min=1e-30)).max())


if __name__ == "__main__":
    sys.exit(main())
