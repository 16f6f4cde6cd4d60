# Text that has no NZSL header, and is plainly in another language, is answered with the flag to give.
# RUN: echo '@compute @workgroup_size(1) fn main() {}' | kparse
# RUN: printf '// sky\n#version 450\nvoid main() {}' | kiln --emit wgsl
# RUN: echo 'fn main() {}' | kparse --message-format short
# RUN: echo 'var<private> x: u32;' | kparse --lang nzsl --message-format short
