#!/usr/bin/env bash
# Compiles one source file to PTX, on stdout. The arguments after it go to kresolve (-M, -D).
set -euo pipefail
kparse --binary "${1:?usage: to-ptx.sh FILE [-M DIR] [-D NAME=VALUE]}" | kresolve "${@:2}" | kopt | kgen-ptx
