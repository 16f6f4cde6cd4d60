// A description with `--entry` is of that entry point alone, as its code is.
// RUN: kiln %s --emit json --entry second | grep -oE '"(first|second|one|other)"' | sort -u
// RUN: kiln %s --emit c --entry third --message-format short
@group(0) @binding(0) var<storage, read_write> one: u32;
@group(0) @binding(1) var<storage, read_write> other: u32;

@compute @workgroup_size(1) fn first() { one = 1; }
@compute @workgroup_size(1) fn second() { other = 2; }
