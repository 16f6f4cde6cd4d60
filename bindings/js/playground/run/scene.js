// One program with its data on the device. Buffers and textures last from frame to frame.

import { messageOf } from "../dom.js";
import { PRINT_HEADER_BYTES, decodePrints } from "../package/kiln-print.js";
import { lanesOf, prepareDraw } from "./draw.js";
import { checked } from "./gpu.js";
import { enoughWorkgroups, parseWorkgroups, prepareLaunch } from "./launch.js";
import { bindingOf, isPicture, isWritable, textOf } from "./plan.js";
import { preparePresenting } from "./present.js";
import { Resources, imageOf } from "./resources.js";
import { encode, isLive, show } from "./values.js";

/**
 * @import { Output, Resource } from "../package/types/index.js"
 * @import { Message } from "../messages.js"
 * @import { DataField, Field, Plan } from "./plan.js"
 * @import { Live } from "./values.js"
 * @typedef {{ results: [label: string, value: string][], messages: Message[] }} Frame
 */

/** Of each buffer, since only its start is shown. */
const MOST_BYTES_READ = 1 << 20;

/** What is typed in one field cannot be used. */
export class FieldError extends Error {
  /**
   * @param {string} label
   * @param {unknown} cause
   */
  constructor(label, cause) {
    super(`${label}: ${messageOf(cause)}`);
    this.label = label;
  }
}

export class Scene {
  #device;
  #wgsl;
  #plan;
  #inputs;
  #resources;
  /** @type {Map<DataField, Uint8Array>} */
  #contents = new Map();
  /** @type {((encoder: GPUCommandEncoder) => void)[]} */
  #steps = [];
  /** @type {{ resource: Resource, copy: GPUBuffer }[]} */
  #readbacks = [];
  /** @type {Message[]} */
  #warnings = [];

  /**
   * @param {GPUDevice} device
   * @param {Output} wgsl
   * @param {Plan} plan
   * @param {Record<string, string>} inputs
   */
  constructor(device, wgsl, plan, inputs) {
    this.#device = device;
    this.#wgsl = wgsl;
    this.#plan = plan;
    this.#inputs = { ...inputs };
    this.#resources = new Resources(device, wgsl.reflection);
  }

  get isAnimated() {
    return [...this.#plan.data.values()].flat().some((field) => isLive(textOf(field, this.#inputs)));
  }

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {Live} live
   */
  async prepare(canvas, live) {
    const { features, overrides } = this.#wgsl.reflection;
    const lacking = features.find((feature) => !this.#device.features.has(feature));
    if (lacking) throw new Error(`the shader needs the feature ${lacking}, which this device lacks`);
    const unset = overrides.find((override) => override.required);
    if (unset) throw new Error(`the override \`${unset.name}\` has no default; give it a value under the editor`);
    for (const field of [...this.#plan.data.values(), this.#plan.vertices?.attributes ?? []].flat()) this.#encode(field, live);
    await checked(this.#device, () => this.#build(canvas));
  }

  /**
   * @param {Live} live
   * @returns {Promise<Frame>}
   */
  async frame(live) {
    await checked(this.#device, () => {
      for (const [resource, fields] of this.#plan.data) this.#update(resource, fields, live);
      const encoder = this.#device.createCommandEncoder();
      const prints = this.#plan.resources.find(({ role }) => role === "PrintBuffer");
      if (prints) encoder.clearBuffer(this.#resources.bufferOf(prints), 0, PRINT_HEADER_BYTES);
      for (const step of this.#steps) step(encoder);
      for (const { resource, copy } of this.#readbacks) encoder.copyBufferToBuffer(this.#resources.bufferOf(resource), 0, copy, 0, copy.size);
      this.#device.queue.submit([encoder.finish()]);
    });
    await Promise.all([this.#device.queue.onSubmittedWorkDone(), ...this.#readbacks.map(({ copy }) => copy.mapAsync(GPUMapMode.READ))]);

    /** @type {Frame} */
    const frame = { results: [], messages: [...this.#warnings] };
    for (const { resource, copy } of this.#readbacks) {
      const view = new DataView(copy.getMappedRange());
      for (const field of this.#plan.data.get(resource) ?? []) frame.results.push([field.label, show(view, field.offset, field.type, this.#lengthOf(field))]);
      frame.messages.push(...this.#messagesIn(resource, view));
      copy.unmap();
    }
    return frame;
  }

  destroy() {
    this.#resources.destroy();
  }

  /** @param {HTMLCanvasElement} canvas */
  #build(canvas) {
    const [device, plan, resources] = [this.#device, this.#plan, this.#resources];
    const run = { device, resources, contents: this.#contents, module: device.createShaderModule({ code: this.#wgsl.code }) };
    resources.provide(plan, this.#contents);
    for (const { entry, workgroups } of plan.kernels) {
      const used = entry.resources.map((index) => this.#wgsl.reflection.resources[index]);
      const fields = [...plan.data].flatMap(([resource, fields]) => (used.map(bindingOf).includes(bindingOf(resource)) ? fields : []));
      const longest = Math.max(0, ...fields.map((field) => this.#lengthOf(field)));
      const counts = this.#read(workgroups, (text) => (text === "auto" ? enoughWorkgroups(entry, used, longest) : parseWorkgroups(text)));
      this.#steps.push(prepareLaunch(run, entry, counts));
    }

    const pictures = plan.resources.filter(isPicture).map((resource) => ({ name: resource.name, texture: resources.textureOf(resource) }));
    if (plan.fragment) {
      const { encode, targets } = prepareDraw(run, plan, plan.fragment, this.#vertexCount());
      this.#steps.push(encode);
      pictures.unshift(...targets);
      for (const { name } of targets.filter(({ type }) => lanesOf(type) === 3)) {
        this.#warnings.push({ kind: "warning", text: `WebGPU has no target of three channels, so the picture of \`${name}\` lacks its blue` });
      }
    }
    const shown = pictures.find(({ name }) => plan.picture && name === textOf(plan.picture, this.#inputs));
    if (shown) this.#steps.push(preparePresenting(device, canvas, shown.texture));

    this.#readbacks = plan.resources.filter(isWritable).map((resource) => {
      const size = Math.min(resources.bufferOf(resource).size, MOST_BYTES_READ);
      return { resource, copy: resources.own(device.createBuffer({ size, usage: GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST })) };
    });
  }

  #vertexCount() {
    const { vertices } = this.#plan;
    if (!vertices) return 3;
    return this.#read(vertices.count, (text) => {
      if (text === "auto") return vertices.attributes.length ? this.#lengthOf(vertices.attributes[0]) : 3;
      if (!/^\d{1,7}$/.test(text)) throw new Error("write a count below ten million, or auto");
      return Number(text);
    });
  }

  /**
   * Writes the words of each live field, and no others, which the shader may have changed.
   * @param {Resource} resource
   * @param {DataField[]} fields
   * @param {Live} live
   */
  #update(resource, fields, live) {
    const changed = fields.filter((field) => isLive(textOf(field, this.#inputs))).map((field) => ({ ...field, bytes: this.#encode(field, live) }));
    if (!changed.length) return;
    const image = imageOf(resource, fields.map((field) => ({ ...field, bytes: this.#contents.get(field) ?? new Uint8Array() })));
    for (const { offset, bytes } of changed) {
      const [start, end] = [offset & ~3, (offset + bytes.length + 3) & ~3];
      this.#device.queue.writeBuffer(this.#resources.bufferOf(resource), start, image, start, end - start);
    }
  }

  /**
   * @param {Resource} resource
   * @param {DataView} view
   * @returns {Message[]}
   */
  #messagesIn({ role }, view) {
    const { pipes, print_sites } = this.#wgsl.reflection;
    if (typeof role === "object" && "PipeRing" in role) {
      const ring = pipes.find(({ name }) => name === role.PipeRing)?.ring;
      const stuck = [0, 4].flatMap((end) => ring?.sites[view.getUint32(ring.stuck_offset + end, true) - 1] ?? []);
      return stuck.map(({ end, position }) => ({ kind: "error", text: `the pipe \`${role.PipeRing}\` stays ${end === "Read" ? "empty" : "full"}`, place: position }));
    }
    if (role !== "PrintBuffer") return [];
    const { lines, dropped, droppedAsserts } = decodePrints(view, print_sites);
    /** @type {Message[]} */
    const messages = lines.map(({ text, isAssert, position }) => ({ kind: isAssert ? "assert" : "print", text, place: position }));
    if (droppedAsserts) messages.unshift({ kind: "assert", text: `${droppedAsserts} failed asserts found the print buffer full` });
    if (dropped) messages.unshift({ kind: "warning", text: `${dropped} more lines found the print buffer full` });
    return messages;
  }

  /**
   * @param {DataField} field
   * @param {Live} live
   */
  #encode(field, live) {
    const bytes = this.#read(field, (text) => {
      const encoded = encode(text, field.type, live);
      if (!encoded.length) throw new Error("WebGPU has no empty arrays");
      return encoded;
    });
    this.#contents.set(field, bytes);
    return bytes;
  }

  /**
   * How many elements an array has; 0 for anything else.
   * @param {DataField} field
   */
  #lengthOf(field) {
    return field.type.kind === "array" ? (this.#contents.get(field)?.length ?? 0) / field.type.stride : 0;
  }

  /**
   * @template T
   * @param {Field} field
   * @param {(text: string) => T} parse
   */
  #read(field, parse) {
    try {
      return parse(textOf(field, this.#inputs));
    } catch (cause) {
      throw new FieldError(field.label, cause);
    }
  }
}
