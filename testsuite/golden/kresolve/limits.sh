#!/usr/bin/env bash
# limits.sh CASE: writes a program that is at one of the front end's limits, or past it.
set -eu
repeat() { yes "$2" | head -n "$1" | tr -d '\n'; }
main() { echo '[entry(compute), workgroup(1)] fn main() { let x = data;'; cat; echo 'data = x; }'; }

echo '[nzsl_version("1.1"), feature(kiln)] module; [auto_binding] external { data: storage[i32] }'
case $1 in
    parentheses) { echo 'x ='; repeat 100000 '('; echo x; repeat 100000 ')'; echo ';'; } | main ;;
    blocks) { repeat 100000 '{'; repeat 100000 '}'; } | main ;;
    long_sum) { echo 'x = x'; repeat 200000 ' + x'; echo ';'; } | main ;;
    large_source) repeat 17000 "$(repeat 1000 ' ')" ;;
    huge_unroll) echo '[unroll] for i in 0 -> 2000000000 x += i;' | main ;;
    nested_unroll) echo '[unroll] for i in 0 -> 9000 { [unroll] for j in 0 -> 9000 x += j; }' | main ;;
    step_zero) echo '[unroll] for i in 0 -> 10 : 0 x += i;' | main ;;
    huge_array) echo 'let a: array[f32, 1 << 60];' | main ;;
    huge_variable) echo 'let a: array[f32, 1 << 24];' | main ;;
    doubling_structs)
        echo 'struct S0 { a: f32 }'
        for i in $(seq 60); do echo "struct S$i { a: S$((i - 1)), b: S$((i - 1)) }"; done ;;
    doubling_constants)
        echo 'const C0 = 1;'
        for i in $(seq 60); do echo "const C$i = array(C$((i - 1)), C$((i - 1)));"; done ;;
    endless_generic) echo 'fn F[N: u32]() { F[N + 1](); }'; echo 'F[0]();' | main ;;

    overflow) echo 'x = i32.Min / -1 + i32.Min % -1;' | main ;;
    sum) { echo 'x = x'; repeat 499 ' + x'; echo ';'; } | main ;;
    else_if) { for i in $(seq 500 -1 1); do echo "if (x == $i) x = -$i; else"; done; echo 'x = 0;'; } | main ;;
    nested_ifs) { repeat 900 'if (x > 0) {'; echo 'x = 9;'; repeat 900 '}'; } | main ;;
    nested_calls)
        echo 'fn F0(x: i32) -> i32 { return x; }'
        for i in $(seq 2000); do echo "fn F$i(x: i32) -> i32 { return F$((i - 1))(x) + 1; }"; done
        echo 'x = F2000(x);' | main ;;
esac
