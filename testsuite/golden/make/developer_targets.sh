#!/usr/bin/env bash
# The long-running targets of the Makefile work, on the least input.
# RUN: ./%s %t
set -eu
built=$(dirname "$(command -v kiln)")
unset MAKEFLAGS MAKELEVEL TESTS
target() { make --silent -C "$CHECKOUT" --old-file .tools/env BIN="$built" "$@"; }

target fuzz SEEDS=0..1 FUZZ_FLAGS='--languages wgsl --families grid -O2' | grep -v '^  '
target bench TARGET_DIR="$1" BENCH_FLAGS='--no-scaling --rounds 1' | grep -o -e '^37 kernels to PTX' -e '^A million-element saxpy'
target corpus 2>&1 | head -n 1

# Blessing writes into the tree, so it gets a tree of its own.
cd "$1"
mkdir -p testsuite/{cases,golden} docs .tools
touch .tools/env
echo "# RUN: echo blessed" > testsuite/golden/new.txt
make --silent -f "$CHECKOUT/Makefile" --old-file .tools/env --old-file debug DEBUG="$built" bless > /dev/null
cat testsuite/golden/new.txt.out

# The instrumented build takes longer than all the tests, so this cargo only shows what it is asked.
mkdir bin fuzz pipelines
cp "$CHECKOUT/fuzz/run.sh" fuzz/
cp "$CHECKOUT/pipelines/examples/saxpy.nzsl" pipelines/
printf '#!/bin/sh\nprintenv KILN_FUZZ_INPUT; echo "$@"\n' > bin/cargo
chmod +x bin/cargo
PATH=$PWD/bin:$PATH fuzz/run.sh spv 5
spirv-val fuzz/corpus/spv/saxpy.nzsl.spv
