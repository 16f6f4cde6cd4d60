# Without a driver for EGL, the device is unavailable in one line.
# RUN: echo '@compute @workgroup_size(1) fn main() {}' | __EGL_VENDOR_LIBRARY_FILENAMES=/dev/null krun --lang wgsl --device opengl --message-format short
