"""Runs a Kiln kernel on PyTorch tensors, and checks it against PyTorch's own operators.

kiln swiglu.nzsl -o swiglu.ptx --reflect swiglu.json
python3 swiglu.py
"""

from pathlib import Path

import torch

from kiln_torch import Kernel


def main() -> None:
    swiglu = Kernel(Path("swiglu.ptx"), Path("swiglu.json"), "SwiGlu")
    gate, up = (torch.randn(1001, 4099, device="cuda") for _ in range(2))
    result = torch.empty_like(gate)
    workgroups = swiglu.workgroups_for(result.numel())
    swiglu(workgroups, gate=gate, up=up, result=result, beta=1.702, limits=(-1.5, 1.5))

    torch.testing.assert_close(result, gate * torch.sigmoid(1.702 * gate) * up.clamp(-1.5, 1.5))
    print(f"{result.numel()} values agree with PyTorch")


if __name__ == "__main__":
    main()
