#!/usr/bin/env bash
# Copies the built C library into a prefix, with its header and its files for pkg-config and CMake. None of them
# names the prefix, so it can be moved. It runs from the top of the checkout, and needs GNU binutils.
set -euo pipefail
(($# == 3)) || { echo "usage: bindings/c/install.sh BINARIES PREFIX VERSION" >&2; exit 2; }
binaries=$1 prefix=$2 lib=$2/lib version=$3 here=bindings/c
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

mkdir -p "$prefix/include" "$lib"/{pkgconfig,cmake/Kiln}
install -m 644 $here/include/kiln.h "$prefix/include/"
install -m 755 "$binaries/libkiln_c.so" "$lib/libkiln.so.0"
ln -sf libkiln.so.0 "$lib/libkiln.so"

# Cargo's archive exports all of Rust's library and of mimalloc, which would clash with a host's own. This one is a
# single object, with only the code that the API reaches and only the API's symbols.
nm --dynamic --defined-only --format just-symbols "$binaries/libkiln_c.so" > "$scratch/api"
mapfile -t roots < <(sed 's/^/--undefined=/' "$scratch/api")
ld --relocatable --gc-sections --force-group-allocation --strip-debug "${roots[@]}" "$binaries/libkiln_c.a" -o "$scratch/kiln.o"
objcopy --keep-global-symbols "$scratch/api" --remove-section .llvmbc --remove-section .llvmcmd --strip-unneeded "$scratch/kiln.o"
ar crsD "$scratch/libkiln.a" "$scratch/kiln.o"
install -m 644 "$scratch/libkiln.a" "$lib/"

sed "s/@VERSION@/$version/" $here/package/kiln.pc > "$lib/pkgconfig/kiln.pc"
sed "s/@VERSION@/$version/" $here/package/KilnConfigVersion.cmake > "$lib/cmake/Kiln/KilnConfigVersion.cmake"
install -m 644 $here/package/KilnConfig.cmake "$lib/cmake/Kiln/"
