// A view of a fixed size must not pad the buffer, which would lengthen the view that is an array.
// args: --bind words=[5,6,7]
// dst: 3 6
#version 450
layout(binding = 0) readonly buffer Words { uint words[]; };
layout(binding = 0) readonly buffer Pair { uint first, second; };
layout(binding = 1) buffer Results { uint dst[]; };

void main()
{
    dst[0] = words.length();
    dst[1] = second;
}
