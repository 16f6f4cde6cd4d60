# Each padded element is converted on its own. Arrays are copied by loops, but structs that double have no end.
# RUN: bash %s arrays | kiln -O0 --emit wgsl --validate | grep -c 'for ('
# RUN: bash %s structs | kiln -O0 --emit wgsl --message-format short
echo '[nzsl_version("1.1"), feature(kiln)] module;'
echo '[layout(std140)] struct S0 { cells: array[f32, 8] }'
case $1 in
arrays) levels=5 members='cells: array[INNER, 8]' ;;
structs) levels=16 members='a: INNER, b: INNER' ;;
esac
for level in $(seq "$levels"); do echo "[layout(std140)] struct S$level { ${members//INNER/S$((level - 1))} }"; done
echo "[auto_binding] external { first: storage[S$levels], second: storage[S$levels] }"
echo '[entry(compute), workgroup(1)] fn Main() { first = second; second = first; first = second; }'
