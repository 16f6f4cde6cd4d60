// Faults that a front end leaves to the verifier, shown here by editing sound IR.
// RUN: kparse %s > %t/module.ron; sed 's/binding: 1)/binding: 0)/' %t/module.ron | kopt --message-format short 2>&1 | cut -d ' ' -f 2-
// RUN: sed 's/(location: 1,/(location: 0,/' %t/module.ron | kopt --message-format short 2>&1 | cut -d ' ' -f 2-
// RUN: sed 's/stage: Fragment/stage: Vertex/' %t/module.ron | kopt --message-format short 2>&1 | cut -d ' ' -f 2-
// RUN: sed 's/(name: "other"/(name: "paint#2"/' %t/module.ron | kopt --message-format short 2>&1 | cut -d ' ' -f 2-
@group(0) @binding(0) var<uniform> near: f32;
@group(0) @binding(1) var<uniform> far: f32;

@fragment fn paint(@location(0) a: f32, @location(1) b: f32) -> @location(0) f32 { return dpdx(a) * near + b * far; }
@fragment fn other() {}
