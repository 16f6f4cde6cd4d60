"""Makes a PyTorch operator of a Kiln kernel, and checks it against PyTorch's own under `torch.compile`."""

from pathlib import Path

import kiln
import torch

swiglu = kiln.load(Path(__file__).with_name("swiglu.nzsl")).SwiGlu.as_torch_op(
    "example::swiglu",
    over=lambda given: given["gate"].numel(),
    outputs={"result": lambda given: torch.empty_like(given["gate"])},
)


def main() -> None:
    gate, up = (torch.randn(1001, 4099, device="cuda") for _ in range(2))
    layer = torch.compile(lambda gate, up: swiglu(gate=gate, up=up, beta=1.702, limits=[-1.5, 1.5]), fullgraph=True)
    result = layer(gate, up)

    torch.testing.assert_close(result, gate * torch.sigmoid(1.702 * gate) * up.clamp(-1.5, 1.5))
    print(f"{result.numel()} values agree with PyTorch")


if __name__ == "__main__":
    main()
