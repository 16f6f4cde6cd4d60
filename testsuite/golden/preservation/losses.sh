# The comparison can fail: each command compares a shader with a copy that says less.
# RUN: . %s; without 's/volatile buffer/buffer/' volatile_buffer.comp %t
# RUN: . %s; without 's/) coherent uniform/) uniform/' coherent_image.comp %t
# RUN: . %s; without 's/gl_StorageSemanticsImage/gl_StorageSemanticsBuffer/' release_image.comp %t
# RUN: . %s; without 's/gl_ScopeDevice/gl_ScopeWorkgroup/' release_image.comp %t
# RUN: . %s; without '/4461/d; s/\[\[.*]]//' modes.comp %t
# RUN: . %s; without '/int each/d' sample_id.frag %t
# RUN: . %s; without 's/invariant out/out/' invariant.vert %t
# RUN: . %s; without 's/id = 80/id = 40/' nmax.comp %t
# RUN: . %s; without 's/mediump float/highp float/' mediump.frag %t
# RUN: . %s; without 's/precise float/float/' ../../cases/decorations/precise_product.comp %t
# RUN: . %s; without '/%b Aliased/d; s/Offset 4/Offset 8/' aliased.spvasm %t
# RUN: . %s; without 's/nonuniformEXT//; s/index = 1/index = 0/' chosen_buffers.frag %t
# A decoration that no rule of the comparison names counts too.
# RUN: cd %t; printf '#version 450\nlayout(location = 0, xfb_offset = 0) out float x; void main() { x = 1; }' > a.vert; sed 's/, xfb_offset = 0//' a.vert > b.vert; compare-spirv a.vert --against b.vert
# shellcheck shell=bash

without() {
    local edit=$1 shader=$2 copy
    copy=$3/$(basename "$shader")
    sed "$edit" "$shader" > "$copy"
    compare-spirv "$shader" --against "$copy"
}
