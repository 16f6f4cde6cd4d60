// A sampler in a struct is a resource of its own, also in an array of structs and in a parameter.
// RUN: kiln %s --emit json | python3 -B interface.py
// RUN: kiln %s -o %t/a.wgsl --reflect %t/a.json && cd %t && tint-check --pipelines a.wgsl
// RUN: bash draw.sh 'cpu vulkan webgpu opengl' %s --draw 1x1 --bind 'material.maps.albedo=[[0.5]]' --bind 'material.maps.detail=[[0.25]]' --bind material.gain=4 --bind 'material.uv=[[1,0],[0,3]]' --bind 'lights[0].cookie=[[1.0]]' --bind 'lights[1].cookie=[[2.0]]' --bind 'lights[0].power=[0,10]' --bind 'lights[1].power=[0,100]' --bind 'lights[1].is_on=true' --bind 'sun={"direction":[1,2,3],"size":4}'
#version 330
struct Maps { sampler2D albedo, detail; };
struct Material { Maps maps; float gain; mat2 uv; };
struct Light { sampler2D cookie; float power[2]; bool is_on; };
struct Sun { vec3 direction; float size; };
uniform Material material;
uniform Light lights[2];
uniform Sun sun;
out vec4 color;

float look(sampler2D map) { return texture(map, vec2(0.5)).x; }
float both(Maps maps) { return look(maps.albedo) + look(maps.detail); }
float shade(Material surface) { return both(surface.maps) * surface.gain; }
float shine(const in Light light) { return look(light.cookie) * light.power[1] + float(light.is_on); }
float reach(Sun star) { return star.direction.z * star.size; }

void main() {
    float sum = 0.0;
    for (int i = 0; i < 2; i++)
        sum += shine(lights[i]);
    Sun copy = sun;
    copy.size += 1.0;
    color = vec4(shade(material), sum, reach(copy), material.uv[1].y * look(lights[1].cookie));
}
