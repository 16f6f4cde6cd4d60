# More kernels over a grid, in a test of their own so that it runs beside the other.
# RUN: kfuzz 160..240 --families grid --languages nzsl --compare speed | grep -v '^  '
