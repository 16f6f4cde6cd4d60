#!/usr/bin/env bash
# Writes NZSL whose output would be past a limit of Tint's or naga's, if it were spelled plainly.
#
# A chain of 500 `else if`s that may leave a loop; a sum of 600 terms; a table of 3,000.
# The interpreter runs our output, since lavapipe goes wrong past 80 nested branches.
# RUN: for kind in chain sum table; do bash %s $kind | kiln -O0 -o %t/$kind.wgsl && krun %t/$kind.wgsl --bind data=[400,0] --show data; done
# RUN: cd %t && tint-check *.wgsl
# RUN: for depth in 61 62; do bash %s nest $depth | kparse | kresolve | kgen-wgsl 2>&1 > %t/nest$depth.wgsl | head -1; done; cd %t && tint-check nest61.wgsl
echo '[nzsl_version("1.1"), feature(kiln)] module; external { [binding(0)] data: storage[dyn_array[u32]] }'
echo '[entry(compute), workgroup(1)] fn Main() { let x = data[0];'
case $1 in
  chain)
    echo 'while (data[1] < 1000) { data[1] += 1;'
    for i in $(seq 500); do echo "if (x + data[1] == $i) { data[0] = $i; if (x + 3 == $i) break; } else"; done
    echo 'data[0] = 0; }' ;;
  sum) echo "data[1] = x $(printf '+ x * x %.0s' $(seq 599));" ;;
  table) echo "let table = array[u32]($(seq -s , 7 3006)); data[1] = table[x] + table[x + 2000];" ;;
  nest)
    for i in $(seq "$2"); do echo "while (data[$i] < x) { data[$i] += 1;"; done
    printf '}%.0s' $(seq "$2") ;;
esac
echo '}'
