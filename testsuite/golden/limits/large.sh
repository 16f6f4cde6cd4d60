#!/usr/bin/env bash
# Input past a limit is refused by the limit's name; input that is merely large compiles for every target.
# RUN: ./%s %t
set -eu
cd "$1"

repeat() { yes -- "$2" | head -n "$1" | tr -d '\n'; }
# count N FORMAT: the awk FORMAT for each number from 1 to N, given that number and then twice the one before.
count() { awk -v n="$1" -v format="$2\n" 'BEGIN { for (i = 1; i <= n; i++) printf format, i, i - 1, i - 1 }'; }

# check NAME ITEMS STATEMENTS
check() {
  cat > test.nzsl <<NZSL
[nzsl_version("1.1"), feature(kiln)] module;
external { [binding(0)] data: storage[dyn_array[i32]] }
$2
[entry(compute), workgroup(1)] fn Main() { let x = data[0];
$3
data[0] = x; }
NZSL
  for flags in "spirv -O0" "spirv -O2" "wgsl -O0" "ptx -O0"; do
    # shellcheck disable=SC2086
    kiln test.nzsl --message-format short --emit $flags 2>&1 > /dev/null | sed -n '1s/^test.nzsl:[0-9:]* //p'
  done | uniq | sed 's/^/  /' | cat <(echo "$1") -
}

check "100,000 parentheses" "" "x = $(repeat 100000 '(')x$(repeat 100000 ')');"
check "100,000 blocks" "" "$(repeat 100000 '{')$(repeat 100000 '}')"
check "a sum of 200,000 terms" "" "x = x$(repeat 200000 ' + x');"
check "structs that double sixty times" "struct S0 { a: i32 } $(count 60 'struct S%d { a: S%d, b: S%d }')" "let s: S60;"
check "an unroll of two billion" "" "[unroll] for i in 0 -> 2000000000 { x += i; }"
check "an unroll of step zero" "" "[unroll] for i in 0 -> 4 : 0 { x += i; }"
check "an array of 2^60 elements" "" "let a: array[i32, 1152921504606846976];"

check "i32.Min / -1" "const Least = i32.Min / -1;" "x = Least;"
check "an else-if chain of 500" "" "$(count 500 'if (x == %d) data[1] = %d; else') x = 0;"
check "a sum of 500 terms" "" "x = x$(count 500 ' + data[%d]');"
check "2,000 nested calls" "fn F0(x: i32) -> i32 { return x; } $(count 2000 'fn F%d(x: i32) -> i32 { return F%d(x) * x; }')" "x = F2000(x);"
check "calls that double forty times" \
  "fn F0(x: i32) -> i32 { return x * x + 1; } $(count 40 'fn F%d(x: i32) -> i32 { return F%d(F%d(x)); }')" "x = F40(x);"
check "50,000 statements" "" "$(count 50000 'x = x * %d + 1;')"
