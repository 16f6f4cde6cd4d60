# Generated programs give the interpreter's results on the software devices, and the judges take our output.
# Each driver has a process and one thread: all of them together, on two threads, have been seen to stall.
# RUN: kfuzz 30..36 -j1 --compare vulkan
# RUN: kfuzz 30..36 -j1 --compare webgpu,wgpu
# RUN: kfuzz 30..36 -j1 --compare opencl
# RUN: kfuzz 30..36 -j1 --compare judges
