# Generated programs give the interpreter's results on the software devices, and the judges take our output.
# RUN: kfuzz 30..36 --compare vulkan,webgpu,opencl,wgpu,judges
