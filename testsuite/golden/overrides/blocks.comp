// A block keeps the offsets that the defaults give. So its last array may grow, and any array may shrink.
// RUN: for d in '' -DLast=5 '-DLast=1 -DFirst=1'; do kiln %s $d --emit json | tr -d ' \n' | grep -oE '"(size|offset|length)":[0-9]+' | xargs; done
// RUN: kiln %s -D First=2 -D Last=5 --emit wgsl --validate | grep -o 'array<vec4f, [0-9]*>'
// RUN: kiln %s -D First=3 --emit wgsl
// RUN: kparse %s -D First=3 --message-format short -o %t/a.ron
// RUN: kiln %s -D Last=0 --emit wgsl --message-format short
#version 450
layout(local_size_x = 1) in;
layout(constant_id = 0) const int First = 2;
layout(constant_id = 1) const int Last = 3;
layout(binding = 0) buffer Taps { vec4 first[First]; float gain; vec4 last[Last]; } taps;

void main() { taps.gain = taps.first[0].x + taps.last[Last - 1].x; }
