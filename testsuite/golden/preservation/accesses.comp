// Under Vulkan's memory model a qualifier sits on accesses, here also on atomics and behind a parameter.
// RUN: compare-spirv -O0 %s && compare-spirv %s
// RUN: kparse %s | sed -nE 's/.*name: ("[a-z]*"), space: .*(coherent|volatile): true.*/\1 \2/p'
#version 450
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_image_load_formatted : require
#pragma use_vulkan_memory_model
layout(local_size_x = 2) in;
layout(binding = 0) buffer Plain { uint word; } plain;
layout(binding = 1) buffer Member { uint other; volatile uint word; } member;
layout(binding = 2) buffer Counter { uint word; } counter;
layout(binding = 3) buffer Shared { workgroupcoherent uint word; } published;
layout(binding = 4) uniform uimage2D image;
shared uint tile;

uint peek(volatile uimage2D seen) { return imageLoad(seen, ivec2(0)).x; }

void main() {
    atomicStore(tile, member.word + peek(image), gl_ScopeWorkgroup, gl_StorageSemanticsNone, gl_SemanticsVolatile);
    published.word = 1u;
    plain.word = atomicAdd(counter.word, 1u, gl_ScopeDevice, gl_StorageSemanticsNone, gl_SemanticsVolatile);
}
