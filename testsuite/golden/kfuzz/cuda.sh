# NEEDS: cuda
# RUN: kfuzz 0..100 --languages nzsl,wgsl --compare cuda | grep -v '^  '
