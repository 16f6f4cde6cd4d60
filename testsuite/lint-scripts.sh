#!/usr/bin/env bash
# Lints and type-checks the code that is not Rust.
set -euo pipefail
cd "$(dirname "$0")/.."
find install.sh fuzz/run.sh bindings pipelines testsuite -name node_modules -prune -o -name '*.sh' -exec shellcheck --shell bash .ci/run {} +
npm --silent --prefix testsuite/web run lint
for folder in bindings/python pipelines/examples/{fitting,hosts/python} testsuite/bench/{gradients,plain,python,tiles} testsuite/opengl testsuite/suites; do
    (cd "$folder" && ruff check --no-cache && ruff format --check --no-cache && mypy --cache-dir /dev/null .)
done
