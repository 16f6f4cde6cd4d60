#!/usr/bin/env bash
# The npm tarball, installed away from the checkout, runs the manual's examples and passes its tests.
# RUN: ./%s %t
set -euo pipefail
cd "$1"
unset MAKEFLAGS MAKELEVEL
make --silent -C "$CHECKOUT" npm OUT="$PWD"
echo '{ "private": true }' > package.json
npm install --silent --offline --no-audit --cache "$PWD/cache" ./kiln-compiler-*.tgz

# block FENCE: the manual's block that starts with this.
block() { awk -v fence="\`\`\`$1" '$0 == "```" { inside = 0 } inside; $0 == fence { inside = 1 }' "$CHECKOUT/docs/javascript.md"; }
for example in example modules errors; do
  block "js $example.mjs" > $example.mjs
  node $example.mjs | tee $example.txt
  block "text $example.txt" | diff - $example.txt
done
node --test-reporter=dot "$CHECKOUT/testsuite/web/package.test.js"
