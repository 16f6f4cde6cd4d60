#!/usr/bin/env bash
# Compiles one source file to WGSL, on stdout. The arguments after it go to kresolve (-M, -D).
set -euo pipefail
kparse --binary "${1:?usage: to-wgsl.sh FILE [-M DIR] [-D NAME=VALUE]}" | kresolve "${@:2}" | ksplit-samplers | kopt | kgen-wgsl
