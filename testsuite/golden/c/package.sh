#!/usr/bin/env bash
# The example in C++ builds from an installed prefix that has moved: by pkg-config and by CMake, shared and static.
# RUN: ./%s %t
set -euo pipefail
cd "$1"
unset MAKEFLAGS MAKELEVEL
make --silent -C "$CHECKOUT" install BIN="$(dirname "$(command -v kiln)")" TOOLS=kiln PREFIX="$PWD/first"
mv first moved
prefix=$PWD/moved
example=$prefix/share/kiln/examples/hosts/cpp material=$prefix/share/kiln/examples/material

export PKG_CONFIG_PATH=$prefix/lib/pkgconfig
read -ra cflags < <(pkg-config --cflags kiln)
read -ra shared < <(pkg-config --libs kiln)
read -ra static < <(pkg-config --libs --static kiln)
c++ -std=c++17 -Wall -Wextra -Werror -pthread "${cflags[@]}" -c "$example/variants.cpp"
c++ -pthread variants.o "${shared[@]}" -Wl,-rpath,"$prefix/lib" -o pkg-config-shared
c++ variants.o "${static[@]/#-lkiln/-l:libkiln.a}" -o pkg-config-static
for kind in shared static; do
  cmake -S "$example" -B build -G Ninja -DCMAKE_PREFIX_PATH="$prefix" -DSTATIC="$([[ $kind == static ]] && echo ON)" > /dev/null
  cmake --build build > /dev/null
  mv build/variants cmake-$kind
done

./cmake-static "$material" expected | tee listing
while read -r file settings; do
  # shellcheck disable=SC2086 # Each setting is a word.
  kiln "$material/material.nzsl" -M "$material/modules" -D${settings// / -D} --emit spirv | cmp - "expected/$file"
done < <(grep spv listing)
for program in {pkg-config,cmake}-{shared,static}; do
  "./$program" "$material" "$program.out" > /dev/null
  diff -r expected "$program.out"
  echo "$program needs: $(readelf --dynamic "$program" | grep -o 'libkiln[.a-z0-9]*' || echo nothing)"
done

echo "other symbols of the static library: $(nm --extern-only --defined-only -j "$prefix/lib/libkiln.a" | grep -cv '^kiln_' || true)"

# The package also has the rule for build time.
mkdir shaders
cat > shaders/CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.20)
project(Shaders NONE)
find_package(Kiln 99 QUIET)
message("version 99 is found: ${Kiln_FOUND}")
find_package(Kiln REQUIRED)
kiln_compile(OUTPUT saxpy.spv SOURCES ../moved/share/kiln/examples/saxpy.nzsl)
add_custom_target(shaders ALL DEPENDS saxpy.spv)
END
cmake -S shaders -B shaders/build -G Ninja -DCMAKE_PREFIX_PATH="$prefix" 2>&1 | grep -v '^--'
cmake --build shaders/build > /dev/null
spirv-val shaders/build/saxpy.spv
