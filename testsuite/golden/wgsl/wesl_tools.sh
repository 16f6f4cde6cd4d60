# RUN: cd %t; mkdir 'my lib' app; printf '\xef\xbb\xbf// Réglages\r\n@if(Fast) const gain = 2;\r\n@else const gain = package::slow::gain;\r\noverride Bias = 0;' > 'my lib/tone.wesl'; echo 'const gain = 3; @group(0) @binding(5) var<uniform> unused: u32;' > 'my lib/slow.wgsl'
# RUN: cd %t; echo 'import lib::tone; @group(0) @binding(0) var<storage, read_write> out: i32; @compute @workgroup_size(constants::Width) fn main() { out = tone::gain + tone::Bias; }' > app/main.wesl
# One `-D` sets flags, constants and overrides.
# RUN: cd %t; for flags in '' -DFast '-DFast -DBias=10'; do krun app/main.wesl -M 'lib=my lib' -D Width=1 $flags --bind out=0 --show out; done
# Either filter takes the flags, in either encoding, and `kiln` gives the same bytes.
# RUN: cd %t; kiln app/main.wesl -M 'lib=my lib' -D Width=8 -o whole.spv; kparse app/main.wesl | kresolve -M 'lib=my lib' -D Width=8 | kopt | kgen-spirv | cmp - whole.spv
# RUN: cd %t; kparse -b app/main.wesl -M 'lib=my lib' -D Width=2 | kresolve -D Width=8 | kopt | kgen-spirv | cmp - whole.spv
# RUN: cd %t; kparse app/main.wesl -M 'lib=my lib' -D Width=8 --strict
# Only what is used is read, and kept.
# RUN: cd %t; kiln app/main.wesl -M 'lib=my lib' -D Width=8 -O0 -o out.wgsl --depfile out.d; cat out.d out.wgsl
# RUN: cd %t; kparse app/main.wesl | kresolve -M 'lib=my lib' -D Width=8 -D Fast -o out.ron --depfile out.d; cat out.d
# RUN: cd %t; kiln app/main.wesl -M 'lib=my lib' -D Width=8 -o 'my lib/slow.wgsl'
# A table of variants knows the flags of the modules.
# RUN: cd %t; printf 'slow Width=1\nfast Width=1 Fast=true\nsame Width=1 Fast=false\n' > table.txt; kiln app/main.wesl -M 'lib=my lib' --variants table.txt --emit wgsl -o built; cut -f2 built/index.tsv | tail -3 | while read -r code; do grep 'out =' "built/$code"; done; ls built/*.wgsl | wc -l
# RUN: cd %t; echo 'Fast Width=1' > table.txt; kiln app/main.wesl -M 'lib=my lib' --variants table.txt --emit wgsl -o built --message-format short
# Namesakes in two modules stay apart in the reflection.
# RUN: cd %t; for n in 1 2; do echo "@group(0) @binding($n) var<storage, read_write> data: u32;" > app/m$n.wesl; done; echo '@compute @workgroup_size(1) fn main() { super::m1::data = super::m2::data; }' > app/both.wesl; krun app/both.wesl --bind package::m1::data=1 --bind package::m2::data=2 --show package::m1::data
