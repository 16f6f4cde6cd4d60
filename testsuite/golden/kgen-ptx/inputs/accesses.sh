#!/usr/bin/env bash
# Checks the PTX on stdin with ptxas, and writes its barriers and global accesses in order, on one line.
set -euo pipefail
ptx=$(cat)
ptxas -O0 -arch=sm_90 /dev/stdin -o /dev/null <<< "$ptx"
grep -oE '(ld|st)\.[a-z.]*global[a-z0-9.]*|bar\.sync' <<< "$ptx" | uniq -c | awk '{ printf "%s%s ", ($1 > 1 ? $1 "x " : ""), $2 } END { print "" }'
