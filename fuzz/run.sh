#!/usr/bin/env bash
# Fuzzes one reader with cargo-fuzz, starting from the test suite's programs. It needs the tools on PATH.
set -euo pipefail
reader=${1:?usage: run.sh nzsl|wgsl|wesl|ron|kir|spv [SECONDS]}
cd "$(dirname "$0")"
seeds=corpus/$reader
mkdir -p "$seeds"
find ../testsuite/cases ../testsuite/golden ../pipelines -size -12 -regex '.*\.\(nzsl\|wgsl\|wesl\|vert\|frag\|comp\)' | while read -r file; do
  seed=$seeds/$(basename "$file").$reader
  case $reader:$file in
    nzsl:*.nzsl | wgsl:*.wgsl | wesl:*.w[eg]sl) grep -v '^//' "$file" > "$seed" ;;
    ron:* | kir:* | spv:*) kiln -O0 "$file" -o "$seed" 2> /dev/null || true ;;
  esac
done
# Without a sanitizer, cargo-fuzz works on stable Rust; the readers hold no unsafe code for one to find.
KILN_FUZZ_INPUT=input.$reader cargo fuzz run --sanitizer none --codegen-units 16 --fuzz-dir . readers "$seeds" -- \
  -max_total_time="${2:-1200}" -max_len=16384 -len_control=0 -mutate_depth=2 -timeout=10 -rss_limit_mb=1024
