// The buffers, textures and bind groups of one run.

import { PRINT_HEADER_BYTES } from "../package/kiln-print.js";
import { bindingOf, isWritable } from "./plan.js";
import { makeTexture, samplerOf, textureLayout, viewDimensionOf } from "./textures.js";
import { sizeOf } from "./values.js";

/**
 * @import { EntryPoint, Reflection, Resource, ValueType } from "../package/types/index.js"
 * @import { DataField, Plan } from "./plan.js"
 * @import { Layout } from "./textures.js"
 */

const PRINT_BUFFER_BYTES = PRINT_HEADER_BYTES + (1 << 16);
/** How often a wait looks at a pipe before it gives up. Kernels run one after another, so no wait can end. */
const PIPE_PATIENCE = 1 << 10;

export class Resources {
  /** @type {(GPUBuffer | GPUTexture)[]} */
  #owned = [];
  /** @type {Map<string, GPUBuffer | GPUTexture>} */
  #byBinding = new Map();
  #device;
  #reflection;

  /**
   * @param {GPUDevice} device
   * @param {Reflection} reflection
   */
  constructor(device, reflection) {
    this.#device = device;
    this.#reflection = reflection;
  }

  /**
   * @param {Plan} plan
   * @param {Map<DataField, Uint8Array>} contents
   */
  provide(plan, contents) {
    for (const resource of plan.resources) {
      const { type } = resource;
      if (!resource.binding) throw new Error("the playground binds no immediate data; leave out --push-constants");
      if (type.kind === "sampler") continue;
      if (type.kind === "texture") {
        this.#byBinding.set(bindingOf(resource), this.own(makeTexture(this.#device, type.texture)));
        continue;
      }
      const parts = plan.data.get(resource)?.map((field) => ({ ...field, bytes: contents.get(field) ?? new Uint8Array() }));
      const usage = isUniform(resource) ? GPUBufferUsage.UNIFORM : GPUBufferUsage.STORAGE;
      this.#byBinding.set(bindingOf(resource), this.buffer(parts ? imageOf(resource, parts) : this.#ownImage(resource), usage));
    }
  }

  /** @param {Resource} resource */
  bufferOf(resource) {
    return /** @type {GPUBuffer} */ (this.#byBinding.get(bindingOf(resource)));
  }

  /** @param {Resource} resource */
  textureOf(resource) {
    return /** @type {GPUTexture} */ (this.#byBinding.get(bindingOf(resource)));
  }

  /**
   * @param {Uint8Array} bytes
   * @param {GPUBufferUsageFlags} usage
   */
  buffer(bytes, usage) {
    const size = roundUp(bytes.length, 4);
    const { COPY_SRC, COPY_DST } = GPUBufferUsage;
    const buffer = this.own(this.#device.createBuffer({ size, usage: usage | COPY_SRC | COPY_DST, mappedAtCreation: true }));
    new Uint8Array(buffer.getMappedRange()).set(bytes);
    buffer.unmap();
    return buffer;
  }

  /**
   * @template {GPUBuffer | GPUTexture} T
   * @param {T} made
   */
  own(made) {
    this.#owned.push(made);
    return made;
  }

  destroy() {
    for (const made of this.#owned.splice(0)) made.destroy();
  }

  /**
   * The layout of a pipeline of these entry points, and its bind groups.
   * @param {EntryPoint[]} entries
   * @param {GPUBuffer} [counts] For a merged kernel, its workgroup counts.
   */
  bind(entries, counts) {
    const uses = entries.flatMap(({ stage, resources }) => resources.map((index) => ({ stage, resource: this.#reflection.resources[index] })));
    // The reflection does not say which sampler meets which texture, and only floats can be filtered.
    const mayFilter = uses.every(({ resource: { type } }) => type.kind !== "texture" || (textureLayout(type.texture).texture?.sampleType ?? "float") === "float");
    const visibilities = { Vertex: GPUShaderStage.VERTEX, Fragment: GPUShaderStage.FRAGMENT, Compute: GPUShaderStage.COMPUTE };
    /** @type {(GPUBindGroupLayoutEntry & GPUBindGroupEntry)[][]} */
    const sets = [];
    for (const sharers of Map.groupBy(uses, ({ resource }) => bindingOf(resource)).values()) {
      const { resource } = sharers[0];
      const { set = 0, binding = 0 } = resource.binding ?? {};
      if (set >= this.#device.limits.maxBindGroups) throw new Error(`\`${resource.name}\` is in set ${set}, and this device has only ${this.#device.limits.maxBindGroups} sets`);
      const visibility = sharers.reduce((all, { stage }) => all | visibilities[stage], 0);
      (sets[set] ??= []).push({ binding, visibility, ...this.#entry(resource, mayFilter, counts) });
    }
    const layouts = Array.from(sets, (entries = []) => this.#device.createBindGroupLayout({ entries }));
    return {
      layout: this.#device.createPipelineLayout({ bindGroupLayouts: layouts }),
      groups: layouts.map((layout, set) => this.#device.createBindGroup({ layout, entries: sets[set] ?? [] })),
    };
  }

  /**
   * @param {Resource} resource
   * @param {boolean} mayFilter
   * @param {GPUBuffer} [counts]
   * @returns {Layout & { resource: GPUBindingResource }}
   */
  #entry(resource, mayFilter, counts) {
    const { type, role } = resource;
    if (type.kind === "sampler") {
      const { layout, descriptor } = samplerOf(type.comparison, mayFilter);
      return { ...layout, resource: this.#device.createSampler(descriptor) };
    }
    if (type.kind === "texture") {
      return { ...textureLayout(type.texture), resource: this.textureOf(resource).createView({ dimension: viewDimensionOf(type.texture) }) };
    }
    return {
      buffer: { type: isUniform(resource) ? "uniform" : isWritable(resource) ? "storage" : "read-only-storage" },
      resource: { buffer: (role === "WorkgroupCounts" && counts) || this.bufferOf(resource) },
    };
  }

  /**
   * The first bytes of a buffer that Kiln added.
   * @param {Resource} resource
   */
  #ownImage({ role }) {
    if (role === "PrintBuffer") return new Uint8Array(PRINT_BUFFER_BYTES);
    const pipe = this.#reflection.pipes.find(({ name }) => typeof role === "object" && "PipeRing" in role && role.PipeRing === name);
    if (!pipe?.ring) return new Uint8Array(16);
    const { ring } = pipe;
    const capacity = 2 ** Math.ceil(Math.log2(pipe.capacity));
    const view = new DataView(new ArrayBuffer(ring.slots_offset + capacity * ring.slot_stride));
    view.setUint32(ring.capacity_offset, capacity, true);
    view.setUint32(ring.patience_offset, PIPE_PATIENCE, true);
    return new Uint8Array(view.buffer);
  }
}

/**
 * All the bytes of a buffer of the user's.
 * @param {Resource} resource
 * @param {{ offset: number, bytes: Uint8Array }[]} parts
 */
export function imageOf(resource, parts) {
  const end = Math.max(sizeOf(/** @type {ValueType} */ (resource.type), 0), ...parts.map(({ offset, bytes }) => offset + bytes.length));
  // Padding would lengthen a run-time array, so a storage buffer has as little as it can.
  const image = new Uint8Array(roundUp(end, isUniform(resource) ? 16 : 4));
  for (const { offset, bytes } of parts) image.set(bytes, offset);
  return image;
}

/**
 * WGSL keeps push constants in a uniform buffer.
 * @param {Resource} resource
 */
function isUniform({ space }) {
  return space === "Uniform" || space === "PushConstant";
}

/**
 * @param {number} size
 * @param {number} unit
 */
function roundUp(size, unit) {
  return Math.ceil(size / unit) * unit;
}
