#!/usr/bin/env bash
# Times Kiln's kernels on this machine's GPU, after checking every result: the PTX beside nvcc's, and the SPIR-V
# beside glslang's, the tiles beside cuBLAS, Triton and PyTorch, the gradients beside hand-written ones, Slang's and
# PyTorch's, and launches from Python beside Triton's and PyTorch's. Needs kiln, krun, glslang, slangc and nvcc on PATH,
# Python with kiln, CuPy, PyTorch and Triton, and 16 GiB on the card. Prints a table for each, and writes the first
# with tabs to FILE (default: bench-gpu.tsv).
#
#   testsuite/bench/run.sh [FILE]
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
status=0
python3 -B "$here/plain/race.py" --table "${1:-bench-gpu.tsv}" || status=1
echo
python3 -B "$here/plain/vulkan.py" || status=1
echo
python3 -B "$here/tiles/race.py" || status=1
echo
python3 -B "$here/gradients/race.py" || status=1
echo
python3 -B "$here/python/latency.py" || status=1
exit $status
