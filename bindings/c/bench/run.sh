#!/usr/bin/env bash
# Times variants of a material through the shared library, on one thread and on four. With the corpus, that is Nazara's
# Phong material; without it, the example's. It runs from the top of the checkout.
set -euo pipefail
(($# >= 2)) || { echo "usage: bindings/c/bench/run.sh BINARIES SCRATCH [CORPUS]" >&2; exit 2; }
binaries=$1 scratch=$2 corpus=${3:-}
if [[ $corpus ]]; then
  folder=$corpus/nzsl/engine/Shaders table=bindings/c/bench/phong.txt count=10000
  shader=$folder/PhongMaterial.nzsl
else
  folder=pipelines/examples/material/modules table=pipelines/examples/material/variants.txt count=120
  shader=pipelines/examples/material/material.nzsl
fi

mkdir -p "$scratch"
install "$binaries/libkiln_c.so" "$scratch/libkiln.so.0"
# shellcheck disable=SC2016 # The loader expands it.
${CC:-cc} -O2 -pthread -Ibindings/c/include bindings/c/bench/variants.c "$scratch/libkiln.so.0" -Wl,-rpath,'$ORIGIN' -o "$scratch/variants"
"$binaries/kiln" "$shader" -M "$folder" --variants "$table" --emit spirv -o "$scratch/built" --message-format short
mapfile -d '' modules < <(find "$folder" -name '*.nzsl' -print0)
for threads in 1 4; do
  printf '\n%s through the C API: ' "${shader##*/}"
  "$scratch/variants" "$scratch/built" $count $threads "$shader" "${modules[@]}"
done
