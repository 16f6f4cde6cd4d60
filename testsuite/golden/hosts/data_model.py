# Narrow scalars, a view and an address reach a kernel from PyTorch.
# NEEDS: cuda
# RUN: kiln data_model.nzsl -o %t/a.ptx --reflect %t/a.json
# RUN: cp %s %t && cd %t && PYTHONPATH="$CHECKOUT"/pipelines/examples/hosts/python python3 -B %s
from pathlib import Path

import torch
from kiln_torch import Kernel

scale = Kernel(Path("a.ptx"), Path("a.json"), "Scale")
levels = torch.tensor([1, -2, 3, -4], dtype=torch.int8, device="cuda")
result, bias = torch.zeros(4, dtype=torch.bfloat16, device="cuda"), torch.tensor([10.0], device="cuda")
scale([1], levels=levels, result=result, factors=(0.5, 2.0), shift=-1, bias=bias.data_ptr())
print(result.tolist())
