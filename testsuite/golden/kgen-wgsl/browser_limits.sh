#!/usr/bin/env bash
# Writes NZSL, or WGSL for a switch, that is past a limit which WGSL promises or which Tint has.
#
# Switches and parameters are made to fit. The interpreter runs our output.
# RUN: bash %s cases 2500 | kiln --lang wgsl -o %t/cases.wgsl && grep -c switch %t/cases.wgsl && for x in 5 2400 9000 4000; do krun %t/cases.wgsl --bind data=[$x] --show data; done
# RUN: bash %s parameters 300 | kiln -O0 -o %t/parameters.wgsl && krun %t/parameters.wgsl --bind data=[2] --show data
# RUN: cd %t && tint-check cases.wgsl parameters.wgsl
#
# A type gets a warning past the promise, and an error past what Tint takes.
# RUN: for size in 'members 1024' 'members 16384' 'depth 16' 'depth 256' 'inner 2100' 'inner 65536'; do bash %s $size | kiln -O0 --emit wgsl --message-format short 2>&1 > /dev/null | grep -o '[a-z]*\[.*'; done
if [ "$1" = cases ]; then
  echo '@group(0) @binding(0) var<storage, read_write> data: array<u32>;'
  echo '@compute @workgroup_size(1) fn main() { var y = 0u; switch data[0] {'
  for i in $(seq "$2"); do echo "case $i { y = $((i * 3)); }"; done
  echo "case $(seq -s , 8000 9100) { y = data[0] + 1; } default { y = 7; } } data[0] = y; }"
  exit
fi
echo '[nzsl_version("1.1"), feature(kiln)] module; external { [binding(0)] data: storage[dyn_array[u32]] }'
case $1 in
  parameters)
    echo "fn Wide($(seq -s , -f 'p%g: u32' "$2")) -> u32 { return p1 * p$2; }"
    body="data[0] = Wide(data[0], $(seq -s , 2 "$2"));" ;;
  members)
    echo "struct Big { $(seq -s , -f 'm%g: u32' "$2") } external { [binding(1)] big: storage[Big] }"
    body='data[0] = big.m1;' ;;
  depth)
    echo 'struct S1 { a: u32 }'
    for i in $(seq 2 "$2"); do echo "struct S$i { a: S$((i - 1)) }"; done
    echo "external { [binding(1)] deep: storage[S$2] }"
    body="data[0] = deep$(printf '.a%.0s' $(seq "$2"));" ;;
  inner)
    echo "struct Holder { cells: array[u32, $2] }"
    body='let holder: Holder; holder.cells[data[0]] = 1; data[0] = holder.cells[data[1]];' ;;
esac
echo "[entry(compute), workgroup(1)] fn Main() { $body }"
