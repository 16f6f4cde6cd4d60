# NEEDS: cuda
# RUN: kiln "$CHECKOUT"/pipelines/examples/hosts/python/swiglu.nzsl -o %t/swiglu.ptx --reflect %t/swiglu.json
# RUN: cd %t && python3 -B "$CHECKOUT"/pipelines/examples/hosts/python/swiglu.py
