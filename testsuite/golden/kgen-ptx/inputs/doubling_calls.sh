#!/usr/bin/env bash
# Writes a kernel of $1 threads that is too large to inline, and whose innermost function wants many registers.
set -euo pipefail
sed '/^\[entry/,$d' "$CHECKOUT"/testsuite/cases/ptx/large_block.nzsl
callee=Heavy
for level in 1 2 3 4 5; do
    echo "fn Level$level(x: u32) -> u32 { return $callee($callee($callee($callee(x)))); }"
    callee=Level$level
done
echo "[entry(compute), workgroup($1)] fn Main() { dst[0] = $callee(dst[1]); }"
