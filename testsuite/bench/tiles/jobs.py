"""The examples with tiles, each with random inputs and a check against plain f32 arithmetic."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import kiln
import torch

import peers

EXAMPLES = Path(__file__).resolve().parents[3] / "pipelines/examples"
# The most that an element may be off, as a part of the root mean square of its row, and then of itself.
TOLERANCES = {torch.bfloat16: (2e-2, 2**-7), torch.float32: (1e-4, 1e-5)}

Work = Callable[[], object]


@functools.cache
def load_example(name: str, arch: str) -> kiln.Module:
    return kiln.load(EXAMPLES / f"{name}.nzsl", arch=arch)


@dataclass(frozen=True)
class Job:
    """`launch` takes an architecture, and gives what fills `result`."""

    name: str
    operations: int
    launch: Callable[[str], Work]
    peers: dict[str, Work]
    result: torch.Tensor
    expected: torch.Tensor

    def run(self, arch: str) -> torch.Tensor:
        self.result.fill_(math.nan)
        self.launch(arch)()
        return self.result.clone()

    def is_right(self, result: torch.Tensor) -> bool:
        of_row, of_element = TOLERANCES[result.dtype]
        scale = self.expected.square().mean(dim=-1, keepdim=True).sqrt()
        return bool(((result - self.expected).abs() <= of_row * scale + of_element * self.expected.abs()).all())


def product(dtype: torch.dtype, m: int, n: int, k: int) -> Job:
    left, right, c = (torch.randn(shape, device="cuda", dtype=dtype) for shape in ((m, k), (k, n), (m, n)))
    scalar = "bf16" if dtype == torch.bfloat16 else "f32"
    multiprocessors = torch.cuda.get_device_properties().multi_processor_count

    def launch(arch: str) -> Work:
        kernel = load_example(f"matmul_{scalar}", arch).MatMul
        return lambda: kernel[multiprocessors](m=m, n=n, k=k, left=left, right=right, c=c)

    others: dict[str, Work] = {"cuBLAS": lambda: torch.matmul(left, right, out=c)}
    if dtype == torch.bfloat16:
        others["Triton"] = lambda: peers.triton_product(left, right, c)
    return Job(f"{scalar} product {m} x {n} x {k}", 2 * m * n * k, launch, others, c, left.float() @ right.float())


def attention(batch: int, heads: int, n: int, width: int, is_causal: bool) -> Job:
    q, k, v, o = (torch.randn(batch, heads, n, width, device="cuda", dtype=torch.bfloat16) for _ in range(4))
    scale, queries_per_workgroup = width**-0.5, 128
    hidden = torch.ones(n, n, device="cuda", dtype=torch.bool).triu(1) & is_causal

    def one_head(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
        return (q @ k.T * scale).masked_fill(hidden, -math.inf).softmax(dim=-1) @ v

    def launch(arch: str) -> Work:
        kernel = load_example("attention", arch).Attend.specialize(Causal=is_causal, Width=width)
        return lambda: kernel[-(-n // queries_per_workgroup), batch * heads](n=n, q=q, k=k, v=v, o=o)

    inputs = zip(*(it.flatten(0, 1).float() for it in (q, k, v)), strict=True)
    expected = torch.stack([one_head(*head) for head in inputs]).view_as(o)
    others: dict[str, Work] = {
        name: functools.partial(peers.attention, name, q, k, v, is_causal) for name in peers.ATTENTION_BACK_ENDS
    }
    name = f"attention {batch} x {heads} x {n} x {width}{', causal' if is_causal else ''}"
    return Job(name, 4 * batch * heads * n * n * width // (1 + is_causal), launch, others, o, expected)
