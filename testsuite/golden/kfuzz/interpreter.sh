# Generated programs mean the same after every pass, in both languages, and read back from our output.
# RUN: kfuzz 0..30 --compare passes,levels,languages,spirv,wgsl
