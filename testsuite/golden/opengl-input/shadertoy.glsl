// The site's inputs, the right way up: y rises from the bottom row, in the picture and in a channel. Alpha is 1.
// RUN: bash draw.sh 'cpu vulkan webgpu opengl' %s --lang shadertoy --draw 1x2 -D 'SHOW=p.y, gl_FragCoord.y, dFdy(p.y)'
// RUN: bash draw.sh 'cpu vulkan webgpu opengl' %s --lang shadertoy --draw 1x2 --bind 'iChannel0=[[1.0],[2.0]]' -D 'SHOW=texture(iChannel0, p / iResolution.xy).x, texelFetch(iChannel0, ivec2(p), 0).x, textureLodOffset(iChannel0, vec2(0.25), 0., ivec2(0, 1)).x'
// RUN: bash draw.sh cpu %s --lang shadertoy --draw 1x2 --flip-y --bind 'iChannel0=[[1.0],[2.0]]' -D 'SHOW=p.y, dFdy(p.y), texelFetch(iChannel0, ivec2(p), 0).x'
// RUN: bash draw.sh cpu %s --lang shadertoy --draw 2x1 --bind iChannel2=zeros:5x3 -D 'SHOW=p.x < 1. ? iResolution : iChannelResolution[2]'
// RUN: bash draw.sh cpu %s --lang shadertoy --draw 1x1 --bind iTime=2.5 -D 'SHOW=iTime + iMouse.x + iDate.w + iChannelTime[3], iFrameRate + float(iFrame), texture(iChannel3, p).a'
// RUN: bash draw.sh cpu %s --lang shadertoy --draw 1x1 -D iChannel1Type=samplerCube -D 'SHOW=texture(iChannel1, vec3(1)).rga'
// RUN: kiln %s --lang shadertoy -D SHOW=0 --emit json | python3 -B interface.py
// RUN: kparse %s --lang shadertoy -D SHOW=iGlobalTime --message-format short
// RUN: kparse %s --message-format short
// RUN: echo 'void main() {}' | kparse --lang shadertoy --message-format short
#define c 0
#define color 0

void mainImage(out vec4 fragColor, in vec2 p) {
    fragColor = vec4(vec3(SHOW), 0.25);
}
