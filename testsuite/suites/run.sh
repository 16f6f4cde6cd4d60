#!/usr/bin/env bash
# run.sh CLONES SCRATCH
# Runs each suite that has a clone in the folder CLONES or needs none, with kiln and the judges on the PATH. Fails if one misses its bar.
set -euo pipefail
here=$(dirname "$0") clones=${1?usage: run.sh CLONES SCRATCH} scratch=${2:?usage: run.sh CLONES SCRATCH}
failed=() left_out=()

# suite REPOSITORY SCRIPT FLAG...
suite() {
  local name=${1#*/} title=${*:2}
  if [[ -z $clones || ! -d $clones/$name ]]; then
    left_out+=("$title, which needs a clone of $1 at ${clones:-CLONES}/$name")
    return
  fi
  echo "== $title"
  "$here/$2" "$clones/$name" "$scratch/$name" "${@:3}" || failed+=("$title")
}

suite k2d222/cts webgpu_cts.py --mode validation --cases 3
suite k2d222/cts webgpu_cts.py --mode execution --cases 3
suite k2d222/cts webgpu_cts.py --mode execution --cases 3 --params '"const"'
suite google/dawn tint.py --all
suite ggml-org/ggml ggml.py
suite ggml-org/ggml ggml_values.py
suite ggml-org/ggml ggml_gradients.py
suite KhronosGroup/SPIRV-Cross spirv_cross.py
suite SaschaWillems/Vulkan vulkan_samples.py
suite KhronosGroup/Vulkan-Samples vulkan_samples.py
suite bevyengine/bevy bevy.py
suite NazaraEngine/NazaraEngine nazara.py
# npm fetches this one.
echo '== three.py'
"$here/three.py" "$scratch/three" || failed+=(three.py)

((${#left_out[@]} == 0)) || printf 'left out: %s\n' "${left_out[@]}"
((${#failed[@]} == 0)) || { printf 'FAILED: %s\n' "${failed[@]}"; exit 1; }
