// The draw call: a target for each output of the fragment stage, and a vertex stage if the shader has none.

import { targetsOf } from "./plan.js";
import { PICTURE_SIZE } from "./textures.js";

/**
 * @import { EntryPoint, ValueType } from "../package/types/index.js"
 * @import { DataField, Plan } from "./plan.js"
 * @import { Resources } from "./resources.js"
 */

const DEPTH_FORMAT = "depth32float";

/**
 * @param {{ device: GPUDevice, module: GPUShaderModule, resources: Resources, contents: Map<DataField, Uint8Array> }} run
 * @param {Plan} plan
 * @param {EntryPoint} fragment
 * @param {number} vertexCount
 */
export function prepareDraw({ device, module, resources, contents }, { vertex, vertices }, fragment, vertexCount) {
  const attachment = (/** @type {GPUTextureFormat} */ format) =>
    resources.own(device.createTexture({ size: PICTURE_SIZE, format, usage: GPUTextureUsage.RENDER_ATTACHMENT | GPUTextureUsage.TEXTURE_BINDING }));
  const targets = targetsOf(fragment).map((target) => ({ ...target, texture: attachment(formatOf(target.type)) }));
  const locations = Math.max(0, ...targets.map(({ location }) => location + 1));
  const byLocation = Array.from({ length: locations }, (_, location) => targets.find((target) => target.location === location)?.texture);
  const depth = attachment(DEPTH_FORMAT);

  // One buffer holds them all in turn, since a device has fewer vertex buffers than attributes.
  const attributes = vertices?.attributes ?? [];
  const interleaved = new Uint8Array(16 * attributes.length * (attributes.length && vertexCount));
  const layouts = attributes.map((field, index) => {
    const { element, stride } = /** @type {ValueType & { kind: "array" }} */ (field.type);
    const bytes = contents.get(field) ?? new Uint8Array();
    if (bytes.length < stride * vertexCount) throw new Error(`\`${field.label}\` has ${bytes.length / stride} values, for ${vertexCount} vertices`);
    for (let at = 0; at < vertexCount; at++) interleaved.set(bytes.subarray(at * stride, (at + 1) * stride), 16 * (at * attributes.length + index));
    const format = /** @type {GPUVertexFormat} */ (`${channelOf(element)}32${stride > 4 ? `x${stride / 4}` : ""}`);
    return { shaderLocation: field.location, offset: 16 * index, format };
  });
  const vertexBuffer = resources.buffer(interleaved, GPUBufferUsage.VERTEX);

  const { layout, groups } = resources.bind(vertex ? [vertex, fragment] : [fragment]);
  const pipeline = device.createRenderPipeline({
    layout,
    vertex: vertex
      ? { module, entryPoint: vertex.symbol, buffers: layouts.length ? [{ arrayStride: 16 * layouts.length, attributes: layouts }] : [] }
      : { module: device.createShaderModule({ code: coveringStage(fragment) }) },
    fragment: { module, entryPoint: fragment.symbol, targets: byLocation.map((texture) => (texture ? { format: texture.format } : null)) },
    depthStencil: { format: DEPTH_FORMAT, depthWriteEnabled: true, depthCompare: "less-equal" },
  });

  /** @param {GPUCommandEncoder} encoder */
  const encode = (encoder) => {
    const pass = encoder.beginRenderPass({
      colorAttachments: byLocation.map((texture) => (texture ? { view: texture.createView(), loadOp: "clear", storeOp: "store" } : null)),
      depthStencilAttachment: { view: depth.createView(), depthClearValue: 1, depthLoadOp: "clear", depthStoreOp: "discard" },
    });
    pass.setPipeline(pipeline);
    groups.forEach((group, set) => pass.setBindGroup(set, group));
    if (layouts.length) pass.setVertexBuffer(0, vertexBuffer);
    pass.draw(vertexCount);
    pass.end();
  };
  return { encode, targets };
}

/** @param {ValueType} type */
export function lanesOf(type) {
  return type.kind === "vector" ? type.lanes : 1;
}

/**
 * A target may have fewer channels than its output has lanes, but not more; and none has three.
 * @param {ValueType} type
 */
function formatOf(type) {
  const channels = ["r", "rg", "rg", "rgba"][lanesOf(type) - 1];
  return /** @type {GPUTextureFormat} */ (channels + (channelOf(type) === "float" ? "8unorm" : `32${channelOf(type)}`));
}

/** @param {ValueType} type */
function channelOf(type) {
  const scalar = "scalar" in type ? type.scalar : "";
  return scalar.startsWith("I") ? "sint" : scalar.startsWith("U") ? "uint" : "float";
}

/**
 * One triangle over the picture, which gives the inputs what `krun` does: (u, v, 0, 1) for floats, and zero for integers.
 * @param {EntryPoint} fragment
 */
function coveringStage({ inputs }) {
  const members = inputs.map(({ slot: { location, interpolation, sampling }, type }) => {
    const scalar = "scalar" in type ? type.scalar.toLowerCase() : "";
    const spelled = lanesOf(type) > 1 ? `vec${lanesOf(type)}<${scalar}>` : scalar;
    const where = interpolation === "Flat" && sampling === "Center" ? "first" : sampling.toLowerCase();
    return {
      declaration: `@location(${location}) @interpolate(${interpolation.toLowerCase()}, ${where}) at${location}: ${spelled}`,
      value: `${spelled}(${channelOf(type) === "float" ? `uv.${"xyzw".slice(0, lanesOf(type))}` : ""})`,
    };
  });
  return `${members.some(({ value }) => value.includes("f16")) ? "enable f16;" : ""}
    struct Corner { @builtin(position) position: vec4f, ${members.map(({ declaration }) => declaration)} }
    @vertex fn cover(@builtin(vertex_index) index: u32) -> Corner {
      let uv = vec4f(2 * f32(index >> 1), 2 * f32(index & 1), 0, 1);
      return Corner(vec4f(2 * uv.x - 1, 1 - 2 * uv.y, 0.5, 1), ${members.map(({ value }) => value)});
    }`;
}
