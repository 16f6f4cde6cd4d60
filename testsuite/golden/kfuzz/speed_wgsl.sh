# Kernels over a grid mean the same after the passes for speed, and each of those changes some of them.
# How many depends on the cost model, so only a count of zero shows.
# RUN: kfuzz 0..160 --families grid --languages wgsl --compare speed | grep -v '^  [0-9]* with ' | sed 's/^  [1-9][0-9]* /  some /'
