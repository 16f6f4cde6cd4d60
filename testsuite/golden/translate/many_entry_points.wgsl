// MSL has its entry points in parts of 256, and the reflection says in which namespace.
// RUN: { cat %s; seq 258 | sed 's/.*/@compute @workgroup_size(1) fn set_&_word() { word = &; }/'; } > %t/a.wgsl
// RUN: kiln %t/a.wgsl --emit msl --reflect %t/a.json | grep -o '^namespace.*\|void set_25[5-8]_word'
// RUN: grep -o '"symbol": *"[^"]*25[5-8]_word"' %t/a.json
@group(0) @binding(0) var<storage, read_write> word: u32;
