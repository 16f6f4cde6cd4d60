#!/usr/bin/env bash
# The C library does what its header says, and leaks nothing. LeakSanitizer would make the status 23.
# RUN: ./%s %t
set -euo pipefail
cd "$1"
c=$CHECKOUT/bindings/c material=$CHECKOUT/pipelines/examples/material
ln -s "$(dirname "$(command -v kiln)")/libkiln_c.so" libkiln.so.0
build() { cc -std=c99 -Wall -Wextra -Werror -pthread -I "$c/include" "$@" libkiln.so.0 -Wl,-rpath,"$PWD"; }

echo '#include <kiln.h>' | tee header.c > header.cpp
cc -std=c99 -pedantic-errors -Wall -Wextra -fsyntax-only -I "$c/include" header.c
c++ -std=c++11 -pedantic-errors -Wall -Wextra -fsyntax-only -I "$c/include" header.cpp

# It exports what the header declares, and nothing else.
diff <(cc -E -I "$c/include" header.c | grep -oP 'kiln_\w+(?=\()' | sort) <(nm -D --defined-only -j libkiln.so.0 | sort)

version=$(kiln --version | cut -d ' ' -f 2)
build "$c/tests/api.c" -o api && ./api "$version"
# The sanitizer gives threads larger stacks, so it has a run of its own.
build "$c/tests/api.c" -fsanitize=leak -o api && ./api "$version" > /dev/null

kiln "$material/material.nzsl" -M "$material/modules" --variants "$material/variants.txt" --emit spirv -o built
build "$c/bench/variants.c" -fsanitize=leak -o variants
./variants built 48 4 "$material/material.nzsl" "$material"/modules/* | sed -n 1p
