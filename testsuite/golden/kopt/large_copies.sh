# A large array is split into its elements unless it is copied whole so often that the code would explode.
# RUN: for copies in 1 2000; do bash %s $copies | kparse | kresolve | kopt --passes split_aggregates | grep -c ' Var('; done

echo '[nzsl_version("1.1"), feature(kiln)] module;'
echo '[entry(compute), workgroup(1)] fn main() { let a: array[u32, 500]; let b: array[u32, 500]; a[0] = 1;'
for _ in $(seq "$1"); do
    echo 'b = a;'
done
echo '}'
