# A chain of operators, of declarations or of calls may be of any length.
# RUN: cd %t; { echo '@group(0) @binding(0) var<storage, read_write> io: u32; @compute @workgroup_size(1) fn main() { let x = io; io = x'; yes '+ x' | head -20000; echo '; }'; } > sum.wgsl; krun sum.wgsl --bind io=3 --show io
# RUN: cd %t; { echo '@group(0) @binding(0) var<storage, read_write> io: i32; @compute @workgroup_size(1) fn main() { io = b; } override a = 1; override b = a'; yes '+ a' | head -20000; echo ';'; } > chain.wgsl; krun chain.wgsl -D a=2 --bind io=0 --show io
# RUN: { seq 20000 | awk '{ print "const c" $1 " = c" $1 + 1 " + 1;" }'; echo 'const c20001 = 0; const_assert c1 == 20000;'; } | kparse --lang wgsl > /dev/null && echo holds
# A table needs no type, and takes any constant index.
# RUN: cd %t; echo "const odd = array($(seq -s, 1 2 9999)); @group(0) @binding(0) var<storage, read_write> io: array<i32>; @compute @workgroup_size(1) fn main() { io[0] = odd[io[0]] + odd[4000]; }" > table.wgsl; krun table.wgsl --bind 'io=[4999]' --show io
# What nests has a limit.
# RUN: for mark in '(' '-' '!' 'f(' 'a['; do { printf 'const a = '; yes -- "$mark" | head -100000; } | kparse --lang wgsl --message-format short; done
# RUN: { printf 'const a = b'; yes .x | head -100000; } | kparse --lang wgsl --message-format short
# RUN: { printf 'fn f() '; yes '{' | head -100000; } | kparse --lang wgsl --message-format short
# RUN: { printf 'fn f() { '; yes 'if true {} else' | head -100000; } | kparse --lang wgsl --message-format short
# RUN: { printf 'import '; yes 'a::{' | head -100000; } | kparse --lang wgsl --message-format short
# RUN: { echo 'alias t0 = u32;'; seq 2000 | awk '{ print "alias t" $1 " = array<t" $1 - 1 ", 1>;" }'; } | kparse --lang wgsl --message-format short
# RUN: echo 'alias t = array<array<u32, 65536>, 65536>;' | kparse --lang wgsl --message-format short
# RUN: { yes ';' | head -9000000; } | kparse --lang wgsl
# Errors stop at fifty.
# RUN: seq 10000 | awk '{ print "const c" $1 " = missing" $1 ";" }' | kparse --lang wgsl --message-format short 2>&1 | grep -c error
# An empty file is a module.
# RUN: cd %t; touch empty.wgsl; kiln empty.wgsl -o empty.spv --message-format short
