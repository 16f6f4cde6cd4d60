#!/usr/bin/env bash
# `make install` and `make dist` give tools that work away from the checkout.
# RUN: ./%s %t
set -eu
cd "$1"
built=$(dirname "$(command -v kiln)")
unset MAKEFLAGS MAKELEVEL
# A debug build of it takes long to pack, and `golden/c` installs it.
export C_LIBRARY=

# try PREFIX: compiles an example for every target, and runs it, with only that prefix's tools in reach.
try() (
  PATH=$1/bin:/usr/bin:/bin
  cd "$(mktemp -d -p .)"
  cp "$1/share/kiln/examples/saxpy.nzsl" .
  make --silent -f "$1/include/kiln.mk" saxpy.spv saxpy.wgsl saxpy.ptx
  krun saxpy.nzsl --bind a=2 --bind 'x=[1, 2, 3]' --bind 'y=[10, 20, 30]' --show y
  grep --count -e '^@compute' -e '\.entry' saxpy.wgsl saxpy.ptx
)

# shellcheck disable=SC2088 # The tilde stays as zsh and dash leave it.
HOME=$PWD make --silent -C "$CHECKOUT" install BIN="$built" 'PREFIX=~/.local'
try "$PWD/.local"

# Compressing takes most of the time, so three tools stand for all.
make --silent -C "$CHECKOUT" dist BIN="$built" TOOLS="kiln kopt krun" OUT="$PWD/the dist"
mkdir unpacked
tar -xzf "the dist"/kiln-*.tar.gz -C unpacked --strip-components 1
rm -r "the dist"
try "$PWD/unpacked"
find unpacked -type f -name '*kopt*' -not -path '*/doc/*' | sort
