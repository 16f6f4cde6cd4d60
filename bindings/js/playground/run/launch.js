// The launch of one kernel.

import { isPicture } from "./plan.js";
import { PICTURE_SIZE } from "./textures.js";

/**
 * @import { EntryPoint, Resource } from "../package/types/index.js"
 * @import { Resources } from "./resources.js"
 */

/**
 * @param {{ device: GPUDevice, module: GPUShaderModule, resources: Resources }} run
 * @param {EntryPoint} entry
 * @param {number[]} workgroups
 * @returns {(encoder: GPUCommandEncoder) => void}
 */
export function prepareLaunch({ device, module, resources }, entry, workgroups) {
  const counts = entry.kernel && resources.buffer(new Uint8Array(Uint32Array.of(...workgroups, 0).buffer), GPUBufferUsage.UNIFORM);
  const [x, y, z] = workgroups.map((count, axis) => Math.ceil(count / (entry.kernel?.workgroups_per_block[axis] ?? 1)));
  const { layout, groups } = resources.bind([entry], counts);
  const pipeline = device.createComputePipeline({ layout, compute: { module, entryPoint: entry.symbol } });
  return (encoder) => {
    const pass = encoder.beginComputePass();
    pass.setPipeline(pipeline);
    groups.forEach((group, set) => pass.setBindGroup(set, group));
    pass.dispatchWorkgroups(x, y, z);
    pass.end();
  };
}

/**
 * Enough workgroups for each texel of a picture that the kernel writes, or else for each element of its longest array.
 * @param {EntryPoint} entry
 * @param {Resource[]} used
 * @param {number} longest
 */
export function enoughWorkgroups(entry, used, longest) {
  const invocations = used.some(isPicture) ? PICTURE_SIZE : [longest];
  return entry.workgroup_size.map((size, axis) => Math.ceil((invocations[axis] || 1) / size));
}

/** @param {string} text */
export function parseWorkgroups(text) {
  const counts = text.replace(/^\[(.*)\]$/, "$1").split(",");
  if (counts.length > 3 || !counts.every((count) => /^\s*\d{1,9}\s*$/.test(count))) throw new Error("write a count, [x, y, z] or auto");
  return [0, 1, 2].map((axis) => Number(counts[axis] ?? 1));
}
