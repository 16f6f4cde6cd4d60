# The kernel and the structs come from the example's build.rs.
# RUN: falling-particles
