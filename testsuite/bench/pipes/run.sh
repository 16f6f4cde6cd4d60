#!/usr/bin/env bash
# Times compaction through a pipe beside a hand-written CUDA kernel, and a stream between two kernels that run
# together, on this machine's GPU. Checks every result. Needs krun and nvcc on PATH.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

milliseconds() { awk '$1 == "time:" { for (i = 2; i <= NF; i++) if ($i == "ms") { print $(i - 1); exit } }' "$work/log"; }
run() { krun --device cuda --time "$@" 2> "$work/log" || { cat "$work/log" >&2; exit 1; }; }

nvcc -O3 -arch=native "$here/compact.cu" -o "$work/compact"
"$work/compact" values "$work/values.bin"
count=$((1 << 26))
run "$here/compact.nzsl" --runs 9 --bind "values=$work/values.bin" --capacity "Kept=$count" \
    --launch "Compact:$count/256" --save "Kept=$work/kept.bin"
kiln_ms=$(milliseconds)
nvcc_ms=$("$work/compact" time "$work/values.bin" "$work/kept.bin")
awk -v kiln="$kiln_ms" -v nvcc="$nvcc_ms" 'BEGIN {
    printf "Compaction of 2^26 words: %.3f ms through a pipe, %.3f ms by hand, %.2fx.\n", kiln, nvcc, nvcc / kiln }'

count=100000000
tally=$(run "$here/stream.nzsl" --dataflow --launch Produce:32 --launch Consume:32 --bind "count=$count" \
    --bind "seen=zeros:$((count / 32))" --bind 'tally=[0,0]' --show tally)
[ "${tally// /}" = "[$count,0]" ] || { echo "run.sh: the stream's tally is $tally" >&2; exit 1; }
echo "100 million words through a pipe of 4,096: $(milliseconds) ms."
