# Tensors that the kernel's code may not be given are refused before a launch.
# NEEDS: cuda
# RUN: kiln "$CHECKOUT"/pipelines/examples/hosts/python/swiglu.nzsl -o %t/swiglu.ptx --reflect %t/swiglu.json
# RUN: cp %s %t && cd %t && PYTHONPATH="$CHECKOUT"/pipelines/examples/hosts/python python3 -B %s
from pathlib import Path

import torch
from kiln_torch import Kernel

swiglu = Kernel(Path("swiglu.ptx"), Path("swiglu.json"), "SwiGlu")
values, result = torch.ones(64, device="cuda"), torch.ones(64, device="cuda")
for gate in (values.cpu(), values.half(), values[::2], values[1:], result):
    try:
        swiglu([1], gate=gate, up=values, result=result, beta=1.0, limits=(0.0, 1.0))
    except (TypeError, ValueError) as error:
        print(error)
