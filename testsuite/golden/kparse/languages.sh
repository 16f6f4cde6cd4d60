# The language comes from the flag, the magic number or the extension; stdin is NZSL.
# RUN: echo 'fn f() {}' | kparse --lang wgsl | grep -c 'link_name: "f"'
# RUN: printf '[nzsl_version("1.1")] module;' | kparse | grep -o -m1 'tree:'
# RUN: printf '#version 450\nvoid main() {}' | kparse --stage frag | grep -o 'stage: Fragment'
# RUN: cd %t; printf '#version 450\nvoid main() {}' | tee a.vert.glsl > a.glsl; kparse a.vert.glsl | grep -o 'stage: Vertex'
# RUN: printf '#version 450\n#pragma shader_stage(compute)\nvoid main() {}' | kparse --lang glsl | grep -o 'stage: Compute'
# RUN: cd %t; glslang -V --quiet a.vert.glsl -o little.bin; kparse < little.bin > little.ron; grep -o 'stage: Vertex' little.ron
# RUN: cd %t; printf "$(od -An -v -tx4 little.bin | tr -d ' \n' | sed 's/../\\x&/g')" | kparse | diff -I 'bytes of SPIR-V' - little.ron
# RUN: cd %t; kparse a.glsl
# RUN: cd %t; cp a.glsl a.geom; kparse a.geom
# RUN: cd %t; kparse little.ron
# RUN: echo 'fn f() {}' | kparse --lang wgsl -D N=1
# RUN: cd %t; kparse=$(command -v kparse); PATH=/nonexistent $kparse a.vert.glsl
# RUN: cd %t; mkdir bin; printf '#!/bin/sh\necho out of memory; exit 9' > bin/glslang; chmod +x bin/glslang; PATH=bin:$PATH kparse a.vert.glsl
