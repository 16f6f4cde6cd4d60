#!/usr/bin/env bash
# Times Kiln's kernels beside nvcc's on this machine's GPU, after checking every result. Needs kiln and nvcc on
# PATH, and 9 GiB on the card. Prints a table, and writes it with tabs to FILE (default: bench-gpu.tsv).
#
#   testsuite/bench/run.sh [FILE]
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
table=${1:-bench-gpu.tsv}
for tool in kiln nvcc nvidia-smi; do
    command -v $tool > /dev/null || { echo "run.sh: $tool is not on PATH" >&2; exit 1; }
done
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

IFS=, read -r card capability < <(nvidia-smi --id=0 --query-gpu=name,compute_cap --format=csv,noheader)
arch=sm_${capability//[ .]/}
nvcc -O3 -arch="$arch" --use_fast_math -cubin "$here/baselines.cu" -o "$work/fast_math.cubin" &
nvcc -O3 -arch="$arch" -std=c++17 "$here/compare.cu" -lcublas -o "$work/compare"
wait $!

for bounds in unchecked safe; do
    mkdir "$work/$bounds"
    for source in "$here"/kernels/*.nzsl "$here"/../../pipelines/examples/matmul_f*.nzsl; do
        output=$work/$bounds/$(basename "$source" .nzsl)
        kiln "$source" --arch "$arch" --bounds $bounds --reflect "$output.json" -o "$output.ptx"
    done
done

"$work/compare" "$work/fast_math.cubin" "$work/unchecked" "$work/safe" > "$work/table"
cp "$work/table" "$table"

echo "$card, $(nvcc --version | grep -o 'release [0-9.]*'); median of 25 launches, in ms"
awk -F'\t' '
    function show(number, format) { return number ~ /nan/ ? "-" : sprintf(format, number) }
    BEGIN { line = "%-16s %9s %9s %9s %9s %9s %9s\n" }
    NR == 1 { printf line, "kernel", "unchecked", "safe", "nvcc", "bound", "unchecked", "safe"; next }
    $3 ~ /nan/ { gain = sprintf("%.0f%%", 100 * $4 / $2); safe_gain = sprintf("%.0f%%", 100 * $4 / $5) }
    $3 !~ /nan/ { gain = sprintf("%.2fx", $3 / $2); safe_gain = sprintf("%.2fx", $3 / $5) }
    { printf line, $1, $2, $5, show($3, "%.3f"), show($4, "%.3f"), gain, safe_gain }
    $1 !~ /^(matmul|pipe)_/ { kernels++; logs += log($3 / $2); safe_logs += log($3 / $5) }
    END {
        printf "Geometric mean of the %d plain kernels: %.2fx the speed of nvcc unchecked, %.2fx safe.\n",
            kernels, exp(logs / kernels), exp(safe_logs / kernels)
    }' "$table"
