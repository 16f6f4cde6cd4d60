//! Writes SPIR-V for Vulkan or OpenCL.
