#!/usr/bin/env bash
# product.sh f16|f32 M N K [FLAGS]: runs a tuned matrix product on small integers, and checks every element.
set -euo pipefail
type=$1 m=$2 n=$3 k=$4
shift 4
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
awk -v m="$m" -v n="$n" -v k="$k" -v work="$work" '
    function put(file, i, count, value) { printf "%s%.1f%s", i ? "," : "[", value, i + 1 == count ? "]\n" : "" > (work "/" file) }
    BEGIN {
        for (i = 0; i < m * k; i++) put("left.json", i, m * k, left[i] = i * 7 % 11 - 5)
        for (i = 0; i < k * n; i++) put("right.json", i, k * n, right[i] = i * 5 % 13 - 6)
        for (i = 0; i < m * n; i++) {
            sum = 0
            for (j = 0; j < k; j++) sum += left[int(i / n) * k + j] * right[j * n + i % n]
            put("expected.json", i, m * n, sum)
        }
    }'
krun "$CHECKOUT/pipelines/examples/matmul_$type.nzsl" --bind m="$m" --bind n="$n" --bind k="$k" --launch MatMul:3 \
    --bind left="$work/left.json" --bind right="$work/right.json" --bind c=zeros:$((m * n)) --show c "$@" |
    cmp - "$work/expected.json"
echo "all $((m * n)) elements are right"
