#!/usr/bin/env bash
# Lints and type-checks the code that is not Rust.
set -euo pipefail
cd "$(dirname "$0")/.."
find install.sh .ci/run pipelines testsuite \( -name '*.sh' -o -name run \) -type f -exec shellcheck {} +
