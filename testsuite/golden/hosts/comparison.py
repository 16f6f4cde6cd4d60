# A comparison sampler's settings go with its texture, and aliased buffers may be one tensor.
# NEEDS: cuda
# RUN: kiln inputs/shadow.wgsl --emit ir -t | sed -E '/name: "(first|second)"/s/(binding: \(set[^)]*\))/\1, aliased: true/' | kgen-ptx -o %t/shadow.ptx --reflect %t/shadow.json
# RUN: cp %s %t && cd %t && PYTHONPATH="$CHECKOUT"/pipelines/examples/hosts/python python3 -B %s
import ctypes
import struct
from pathlib import Path

import torch
from kiln_torch import Kernel, Texture

FLOAT, GATHER, CLAMP, NORMALIZED = 0x20, 8, 1, 2

shadow = Kernel(Path("shadow.ptx"), Path("shadow.json"), "main")
cuda, array, handle = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_uint64()
assert not cuda.cuArray3DCreate_v2(ctypes.byref(array), struct.pack("<3Q4I", 2, 1, 0, FLOAT, 1, GATHER, 0))
assert not cuda.cuMemcpyHtoA_v2(array, ctypes.c_size_t(0), struct.pack("<2f", 0, 1), ctypes.c_size_t(8))
resource = struct.pack("<2Q128x", 0, array.value)
sampling = struct.pack("<5I84x", CLAMP, CLAMP, CLAMP, 0, NORMALIZED)
assert not cuda.cuTexObjectCreate(ctypes.byref(handle), resource, sampling, None)

result = torch.zeros(4, device="cuda")
for comparison, linear in (("less-equal", True), ("greater", True), ("greater", False)):
    shadow([1], depths=Texture(handle.value, comparison, linear), first=result, second=result)
    print(result[:2].tolist())
