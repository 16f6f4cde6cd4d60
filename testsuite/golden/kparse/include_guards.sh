# Guarded headers that all include each other are put in place once, or these would pass the size limit.
# RUN: cd %t; bash "$CHECKOUT/testsuite/golden/kparse/include_guards.sh"; krun web.comp --bind 'o=0' --show o
# A guard skips nothing after an include under a false condition, under a guard that a flag defines, or after `#undef`.
# RUN: cd %t; krun again.comp -D OUTER=1 --bind 'o=0' --show o
for i in $(seq 30); do
    {
        printf '#ifndef H%d\n#define H%d\n' "$i" "$i"
        for j in $(seq $((i - 1)) -1 1); do printf '#include "h%d.glsl"\n' "$j"; done
        printf 'const int n%d = %d;\n#endif\n' "$i" "$i"
    } > "h$i.glsl"
done
header='#version 450
layout(binding = 0) buffer Out { int o; };'
printf '%s\n' "$header" '#include "h30.glsl"' 'void main() { o = n1 + n30; }' > web.comp

printf '%s\n' '#ifndef ADD' '#define ADD' 'o += 1;' '#endif' > add.glsl
printf '%s\n' '#ifndef OUTER' '#define OUTER' '#include "add.glsl"' '#endif' > outer.glsl
printf '%s\n' "$header" 'void main() {' '#if 0' '#include "add.glsl"' '#endif' '#include "outer.glsl"' \
    '#include "add.glsl"' '#include "add.glsl"' '#undef ADD' '#include "add.glsl"' '}' > again.comp
