//! Reads NZSL, WGSL, GLSL or SPIR-V.
