#!/usr/bin/env bash
# `cargo install --git` finds a tool by its name, and needs no file that git ignores. One small tool stands for
# all, and is not optimised, since the test builds it from nothing.
# RUN: ./%s %t
set -eu
cd "$1"
unset MAKEFLAGS MAKELEVEL
git init --quiet --bare kiln.git
git=(git --git-dir kiln.git --work-tree "$CHECKOUT" -c user.name=test -c user.email=test@example.com)
"${git[@]}" add --all
"${git[@]}" commit --quiet --no-gpg-sign --message "The checkout"

cargo install --quiet --locked --git "file://$PWD/kiln.git" --root . --debug kopt
kparse "$CHECKOUT/pipelines/examples/saxpy.nzsl" | kresolve | bin/kopt |
  krun --bind a=2 --bind 'x=[1, 2, 3]' --bind 'y=[10, 20, 30]' --show y
