#!/usr/bin/env bash
# Checks the PTX on stdin with ptxas. Then, for each kernel, counts the instructions whose opcodes match $1.
set -euo pipefail
ptx=$(cat)
ptxas -arch=sm_90 /dev/stdin -o /dev/null <<< "$ptx"
awk -v pattern="$1" '
    function show(  line, i) {
        for (i = 1; i <= seen; i++) line = line " " counts[order[i]] "x " order[i]
        if (kernel) print kernel ":" line
        seen = 0; split("", counts)
    }
    /^\.visible \.entry/ { show(); kernel = $3; sub(/\(/, "", kernel) }
    { opcode = $1 ~ /^@/ ? $2 : $1; sub(/;/, "", opcode) }
    kernel && /^\t/ && opcode ~ pattern && !counts[opcode]++ { order[++seen] = opcode }
    END { show() }' <<< "$ptx"
