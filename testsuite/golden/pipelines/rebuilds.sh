#!/usr/bin/env bash
# kiln.mk and Kiln.cmake rebuild exactly what an edit affects, with awkward paths too.
# RUN: ./%s %t
set -eu
cd "$1"
mkdir -p "my shaders/the lib"
module() { echo "[nzsl_version(\"1.1\")] module $1; [export] const Value = $2;" > "my shaders/the lib/$1 é#.nzsl"; }
shader() {
  echo "[nzsl_version(\"1.1\")] module; import Value from $2; [entry(compute), workgroup(Value, 1, 1)] fn Main() {}" \
    > "my shaders/$1.nzsl"
}
# Builds, then lists the outputs that were written. Everything is aged, so that the next edit is the newest.
build() {
  "${@:2}" > log 2>&1 || echo "failed"
  echo "$1: $(find . \( -name '*.spv' -o -name '*.wgsl' \) -newermt '1 minute ago' -printf '%f\n' | sort | paste -sd ,)"
  find . -type f -exec touch -r {} -d '2 minutes ago' {} \;
}

module A 1
module B 2
shader "it's a" A
shader b B
cat > Makefile <<MAKE
KILN_FLAGS = -M 'my shaders/the lib'
include $CHECKOUT/pipelines/kiln.mk
all: my\ shaders/it's\ a.spv my\ shaders/b.wgsl
MAKE
build "first" make
build "no edit" make
module A 3
build "A edited" make
module B broken
build "B broken" make
shader b A
rm "my shaders/the lib/B é#.nzsl"
build "B deleted" make

cat > CMakeLists.txt <<CMAKE
cmake_minimum_required(VERSION 3.20)
project(Shaders NONE)
include("$CHECKOUT/pipelines/Kiln.cmake")
kiln_compile(OUTPUT "one c.spv" SOURCES "my shaders/c.nzsl" MODULES "my shaders/the lib")
kiln_compile(OUTPUT other.spv SOURCES "my shaders/b.nzsl" MODULES "my shaders/the lib")
add_custom_target(shaders ALL DEPENDS "one c.spv" other.spv)
CMAKE
module C 4
mv "my shaders/the lib/C é#.nzsl" "my shaders/the lib/C c.nzsl"
shader c C
cmake -S . -B build > log
build "cmake" cmake --build build
touch "my shaders/the lib/C c.nzsl"
build "C edited" cmake --build build
