"""The peers of the kernels in `latency.py`."""

from typing import Any

import triton
import triton.language as tl


@triton.jit  # type: ignore[untyped-decorator]
def saxpy(a: Any, x: Any, y: Any, n: Any, BLOCK: tl.constexpr) -> None:
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + i, tl.load(y + i, mask=i < n) + a * tl.load(x + i, mask=i < n), mask=i < n)


@triton.jit  # type: ignore[untyped-decorator]
def softmax(x: Any, y: Any, n: Any, BLOCK: tl.constexpr) -> None:
    i, row = tl.arange(0, BLOCK), tl.program_id(0) * n
    values = tl.load(x + row + i, mask=i < n, other=-float("inf"))
    weights = tl.exp(values - tl.max(values))
    tl.store(y + row + i, weights / tl.sum(weights), mask=i < n)
