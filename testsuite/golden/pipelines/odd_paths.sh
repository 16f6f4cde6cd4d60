#!/usr/bin/env bash
# Whatever a path holds, an edit rebuilds its output and a second build does nothing: under make, under Ninja, and
# under CMake with either. A module that comes to override another counts as an edit.
# RUN: ./%s %t
set -eu
cd "$1"
unset MAKEFLAGS MAKELEVEL
module() { echo "[nzsl_version(\"1.1\")] module Lib; [export] const Value = $2;" > "$1"; }
# project FOLDER: a shader, and a module that it imports.
project() {
  mkdir -p "$1/lib" "$1/later"
  module "$1/lib/Lib.nzsl" 1
  echo '[nzsl_version("1.1")] module; import Value from Lib; [entry(compute), workgroup(Value, 1, 1)] fn Main() {}' \
    > "$1/a.nzsl"
}
# step OUTPUT COMMAND...: builds, and shows the workgroup size if OUTPUT was written.
step() {
  local before
  before=$(stat -c %y "$1" 2> /dev/null || true)
  "${@:2}" > "$log" 2>&1 || cat "$log"
  if [[ $(stat -c %y "$1") == "$before" ]]; then echo -n " -"; else echo -n " $(grep -oP 'size\(\K\d' "$1")"; fi
  # The next edit must be newer, on a clock that ticks every few milliseconds.
  until touch "$log" && [[ $log -nt $1 ]]; do :; done
}
# try TITLE FOLDER OUTPUT COMMAND...: should show 1 - 2 - 3 - 2 -.
try() {
  echo -n "$1:"
  step "${@:3}"; step "${@:3}"
  module "$2/lib/Lib.nzsl" 2
  step "${@:3}"; step "${@:3}"
  module "$2/later/New.nzsl" 3
  step "${@:3}"; step "${@:3}"
  rm "$2/later/New.nzsl"
  step "${@:3}"; step "${@:3}"
  echo
}
log=$PWD/log

# The folder v2 is what `v[2]` would match as a wildcard.
mkdir -p v2/lib
module v2/lib/Lib.nzsl 9
cat > Makefile <<'MAKE'
KILN_FLAGS = -M "$$FOLDER/lib" -M "$$FOLDER/later"
include $(CHECKOUT)/pipelines/kiln.mk
assignment: k$(strip =)1/a.wgsl
MAKE
for folder in 'k=1' 'a;b|c' 'v[2]' 'feature%2Fx' 'c:$#(1)'; do
  project "$folder"
  # On the command line, a goal with `=` would be an assignment.
  goal=$folder/a.wgsl
  FOLDER=$folder try "make, $folder" "$folder" "$goal" make "${goal/#k=1*/assignment}"
  rm -r "$folder" .kiln-deps
done

folder='v[2] k=1%2F:$#'
project "$folder"
# shellcheck disable=SC2016 # These are for Ninja.
printf 'rule kiln\n  command = %s\n  depfile = $out.d\nbuild a.wgsl: kiln\n' \
  'kiln "$$FOLDER/a.nzsl" -M "$$FOLDER/lib" -M "$$FOLDER/later" -o $out --depfile $out.d --depfile-format ninja' \
  > build.ninja
FOLDER=$folder try "Ninja, $folder" "$folder" a.wgsl ninja

for generator in 'Unix Makefiles' Ninja; do
  folder='feature%2Fx v[2] k=1'
  project "$folder"
  cat > "$folder/CMakeLists.txt" <<CMAKE
cmake_minimum_required(VERSION 3.20)
project(Shaders NONE)
include("$CHECKOUT/pipelines/Kiln.cmake")
kiln_compile(OUTPUT a.wgsl SOURCES a.nzsl MODULES lib later)
add_custom_target(shaders ALL DEPENDS a.wgsl)
CMAKE
  cmake -G "$generator" -S "$folder" -B "$folder/build" > log
  try "CMake with $generator, $folder" "$folder" "$folder/build/a.wgsl" cmake --build "$folder/build"
  rm -r "$folder"
done

# The build writes into a folder of modules, and so changes its time.
project beside
printf 'KILN_FLAGS = -M lib -M .\ninclude %s\n' "$CHECKOUT/pipelines/kiln.mk" > beside/Makefile
make -s -C beside a.wgsl a.spv
make -s -C beside --question a.wgsl a.spv && echo "beside the modules: up to date"
