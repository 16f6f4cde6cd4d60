// Every kind of PNG is read, and textures go to files and back.
// RUN: for f in grey palette grey16 rgb; do krun %s --bind flat=data/$f.png --show flat; done
// RUN: krun %s --bind whole=data/grey16.png --bind stack=data/rgb.png --bind shadow=data/grey.png --show whole --show stack --show shadow
// RUN: krun %s --bind 'stack=["data/grey.png","data/grey16.png"]' --texture stack=r8unorm --show stack --save stack=%t/s.png
// RUN: krun %s --bind stack=%t/s.png --texture stack=3x1x2,r8unorm --show stack
// RUN: krun %s --bind volume=data/volume_fortran.npy --show volume --save volume=%t/v.npy --save volume=%t/v.bin --save volume=%t/v.png
// RUN: for f in npy bin png; do krun %s --bind volume=%t/v.$f --texture volume=2x3x2,r16uint --show volume; done
// RUN: krun %s --bind 'packed=[[[0.5,2,0.25]]]' --save packed=%t/p.png --save packed=%t/p.npy && for f in png npy; do krun %s --bind flat=%t/p.$f --show flat; done
// What does not fit:
// RUN: for b in flat=zeros:4 flat=zeros:0x1 'flat=[1,2]' 'flat=[[1,2],[3]]' flat=1 flat=%t/v.bin sky=data/rgb.png 'stack=["data/grey.png","data/rgb.png"]' 'flat={"levels":[[[1,2]],[[1,2]]]}' 'shadow=[[[1,2]]]' flat=zeros:99999x99999 how=1; do krun %s --bind "$b" --message-format short; done
// RUN: for t in flat=r32uint packed=r8unorm packed=mipmaps how=mipmaps flat=3x3; do krun %s --bind flat=data/rgb.png --bind packed=zeros:1x1 --texture $t --message-format short; done
// RUN: head -c 50 data/rgb.png > %t/cut.png; krun %s --bind flat=%t/cut.png
// RUN: krun %s --bind 'whole=[[1]]' --save whole=%t/w.png
// RUN: for f in --sampler=how=sharp --texture=flat=rgb8; do krun %s $f 2>&1 | head -1; done

@group(0) @binding(0) var flat: texture_2d<f32>;
@group(0) @binding(1) var whole: texture_2d<u32>;
@group(0) @binding(2) var stack: texture_2d_array<f32>;
@group(0) @binding(3) var shadow: texture_depth_2d;
@group(0) @binding(4) var volume: texture_3d<u32>;
@group(0) @binding(5) var sky: texture_cube<f32>;
@group(0) @binding(6) var packed: texture_storage_2d<rg11b10ufloat, write>;
@group(0) @binding(7) var how: sampler;

@compute @workgroup_size(1)
fn main() {}
