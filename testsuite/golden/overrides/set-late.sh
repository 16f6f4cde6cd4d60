#!/usr/bin/env bash
# set-late.sh SCRATCH SOURCE DEVICES WORDS [DEFINES...]
#
# Compiles SOURCE once with no `-D`. Then, for each quoted list of DEFINES, prints `dst` as the interpreter gives it
# with those values built in, and fails unless each of DEVICES gives the same when the host sets them.
set -euo pipefail
scratch=$1 source=$2 devices=$3 words=$4
shift 4

declare -A code=([vulkan]="$scratch/open.spv" [webgpu]="$scratch/open.wgsl")
for device in $devices; do
  kiln "$source" --validate -o "${code[$device]}"
done
for defines in "$@"; do
  read -ra flags <<< "$defines --bind dst=zeros:$words --show dst"
  early=$(krun "$source" "${flags[@]}")
  echo "${defines:-unset}: $early"
  for device in $devices; do
    late=$(krun "$source" --device "$device" --code "${code[$device]}" "${flags[@]}")
    [[ $late == "$early" ]] || { echo "$device gives $late"; exit 1; }
  done
done
