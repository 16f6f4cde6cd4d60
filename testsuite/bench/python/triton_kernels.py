"""The peers of the kernels in `latency.py`."""

import triton
import triton.language as tl


@triton.jit  # type: ignore[untyped-decorator]
def saxpy(a: tl.tensor, x: tl.tensor, y: tl.tensor, n: tl.tensor, BLOCK: tl.constexpr) -> None:
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + i, tl.load(y + i, mask=i < n) + a * tl.load(x + i, mask=i < n), mask=i < n)


@triton.jit  # type: ignore[untyped-decorator]
def softmax(x: tl.tensor, y: tl.tensor, n: tl.tensor, BLOCK: tl.constexpr) -> None:
    i, row = tl.arange(0, BLOCK), tl.program_id(0) * n
    values = tl.load(x + row + i, mask=i < n, other=-float("inf"))
    weights = tl.exp(values - tl.max(values))
    tl.store(y + row + i, weights / tl.sum(weights), mask=i < n)
