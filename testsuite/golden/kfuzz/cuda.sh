# NEEDS: cuda
# RUN: kfuzz 0..100 --families general,grid --languages nzsl,wgsl --compare cuda | grep -v '^  '
