#!/usr/bin/env bash
# Builds the compiler as TARGET_DIR/kiln.wasm. It runs from the top of the checkout, and needs node.
set -euo pipefail
target_dir=${1:?usage: build-wasm.sh TARGET_DIR} target=wasm32-unknown-unknown toolchain=$PWD/.tools/wasm-rust
command -v node > /dev/null || { echo "build-wasm.sh: node is not on the PATH; \`make .tools/env\` installs one" >&2; exit 1; }

# Rust's library for the target: the one that is installed, or else conda-forge's with its compiler, or else rustup's.
if [[ ! -d $toolchain/lib/rustlib/$target && ! -d $(rustc --print target-libdir --target $target) ]]; then
  if command -v micromamba > /dev/null; then
    micromamba create --yes --quiet --prefix "$toolchain" --channel conda-forge rust=1.96.0 rust-std-$target=1.96.0
  else
    rustup target add $target
  fi
fi
[[ ! -d $toolchain/lib/rustlib/$target ]] || PATH=$toolchain/bin:$PATH

# A function that is inlined with its stack frame gets offsets of its own there, which compress badly. The stack is for
# locals whose address is taken, and large enough that the engine's own, which holds the calls, is the first to end.
export RUSTFLAGS="-Cllvm-args=-inline-max-stacksize=0 -Clink-arg=-zstack-size=$((32 << 20))"
cargo build --locked --quiet --package kiln-js --profile wasm --target $target --target-dir "$target_dir"

linked=$target_dir/$target/wasm/kiln_js.wasm packed=$target_dir/kiln.wasm
if [[ -n $(find "$linked" bindings/js/pack -newer "$packed" 2>&1) ]]; then
  node bindings/js/pack/main.mjs "$linked" "$packed.$$"
  mv "$packed.$$" "$packed"
fi
