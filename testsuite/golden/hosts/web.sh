# The page in headless Chromium: its status, the printed lines, a printed tag left as text, and a pixel of each ring.
# RUN: cp "$CHECKOUT"/pipelines/examples/hosts/web/* %t && kiln %t/target.nzsl -o %t/target.wgsl --reflect %t/target.json
# RUN: node "$CHECKOUT"/testsuite/web/browse.js page %t 128,128 176,128 128,48 16,128 2,2
