# Each product is computed once, however many others use the same operand.
# RUN: for count in 1 4 5 40; do bash %s $count | kparse | kresolve | kopt -O1 | grep -c ' Mul('; done

echo '[nzsl_version("1.1"), feature(kiln)] module;'
echo '[auto_binding] external { data: storage[dyn_array[u32]] }'
echo '[entry(compute), workgroup(1)] fn main(x: u32) {'
for half in 0 100; do
    for i in $(seq "$1"); do
        echo "data[$((half + i))] = x * $((2 * i + 1));"
    done
done
echo '}'
