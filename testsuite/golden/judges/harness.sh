#!/usr/bin/env bash
# A test that is miswritten fails; it does not vanish.
# RUN: ./%s %t
set -u
unset BLESS KILN_DEVICES
cd "$1" || exit
mkdir -p testsuite/{cases,golden} docs
kernel='@group(0) @binding(0) var<storage, read_write> dst: array<u32>; @compute @workgroup_size(1) fn main() { dst[0] = 7; }'
write() { printf '%s\n' "${@:2}" "$kernel" > "testsuite/$1"; }

write cases/bad_key.wgsl '// dts: 7'
write cases/bad_spacing.wgsl '// dst: 7' '//out: seven' '// devices: cpu'
write cases/bad_device.wgsl '// dst: 7' '// devices: cup'
write cases/bad_unused.wgsl '// It expects nothing.'
write cases/bad_refusal.wgsl '// dst: 7' '// devices: cpu' '// refused: ptx E0001 but it compiles'
write golden/bad_key.txt '# RUNN: true'
write golden/bad_orphan.txt.out
write golden/bad_program.txt '# RUN: no-such-judge'
ktest bad_ --test-threads 1 | grep -v '^$\|^test result' | sed '/^failures:/,/^----/{/^----/!d}; s/  */ /g; s/; expected.*//; s/: command not found/ is missing/'
