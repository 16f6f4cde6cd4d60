// A vertex stage reads a buffer that is not marked `readonly`, which WebGPU demands; a volume texture.
// RUN: ./compare.sh %t %s --bind first=2 --bind 'corners=[{"place":[-1,-1,-1],"tint":4278190335},{"place":[0,0,0],"tint":0},{"place":[1,-0.9,0],"tint":4278255360},{"place":[0,1,1],"tint":4294901760}]' --bind volume=faces.png
#version 450
layout(location = 0) in vec4 tint;
layout(location = 1) in vec3 place;
layout(location = 0) out vec4 color;
layout(binding = 1) uniform sampler3D volume;

void main() {
    color = mix(tint, textureGrad(volume, place, dFdx(place), dFdy(place)), 0.5);
}
