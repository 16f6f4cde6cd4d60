# NEEDS: cuda
# RUN: kfuzz 0..100 --compare cuda
