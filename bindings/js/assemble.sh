#!/usr/bin/env bash
# Puts the compiler's WebAssembly with the JavaScript. It runs from the top of the checkout.
#   assemble.sh npm WASM VERSION OUT           makes OUT/kiln-compiler-VERSION.tgz
#   assemble.sh playground WASM VERSION OUT    makes the static files of OUT/playground
set -euo pipefail
(($# == 4)) || { echo "usage: assemble.sh npm|playground WASM VERSION OUT" >&2; exit 2; }
what=$1 wasm=$2 version=$3 out=$4
mkdir -p "$out"

# package FOLDER
package() {
  cp -R bindings/js/package "$1"
  cp "$wasm" "$1/kiln.wasm"
  cp LICENSE-MIT LICENSE-APACHE "$1"
  sed "s/\"version\": \"0.0.0\"/\"version\": \"$version\"/" bindings/js/package/package.json > "$1/package.json"
}

if [[ $what == npm ]]; then
  scratch=$(mktemp -d)
  trap 'rm -r "$scratch"' EXIT
  package "$scratch/package"
  cp docs/javascript.md "$scratch/package/README.md"
  npm pack --silent --offline --pack-destination "$out" "$scratch/package" > /dev/null
else
  rm -rf "$out/playground"
  cp -R bindings/js/playground "$out/playground"
  package "$out/playground/package"
fi
