# Calls that double forty times are inlined only within a budget, unless a back end has to inline them all.
# RUN: bash %s '' | kparse | kresolve | kopt -b | wc -c | awk '{ print $1 < 100000 ? "small" : $1 }'
# RUN: bash %s '[inline(always)]' | kparse | kresolve | kgen-ptx --message-format short

echo '[nzsl_version("1.1"), feature(kiln)] module;'
echo '[entry(compute), workgroup(1)] fn main() { step40(); }'
echo 'fn step0() { print("leaf"); }'
for level in $(seq 40); do
    echo "$1 fn step$level() { step$((level - 1))(); step$((level - 1))(); }"
done
