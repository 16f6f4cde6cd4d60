// Draws with WGSL that Kiln wrote, binds by its reflection, and shows what the shader printed.
//
//   kiln target.nzsl -o target.wgsl --reflect target.json
//   python3 -m http.server --bind 127.0.0.1

import { decodePrints } from "./kiln-print.js";

/** @import { Reflection, Resource } from "kiln-compiler" */

const RINGS = 4;
const PRINT_BUFFER_BYTES = 1 << 16;

const status = present(document.querySelector("p"), "the status line");
try {
  await draw(present(document.querySelector("canvas"), "the canvas"));
  status.textContent = "Done";
} catch (error) {
  status.textContent = `Failed: ${error}`;
}

/** @param {HTMLCanvasElement} canvas */
async function draw(canvas) {
  const code = await (await download("target.wgsl")).text();
  /** @type {Reflection} */
  const reflection = await (await download("target.json")).json();
  const adapter = present(await navigator.gpu?.requestAdapter(), "WebGPU");
  const device = await adapter.requestDevice({ requiredFeatures: /** @type {GPUFeatureName[]} */ (reflection.features) });
  const context = present(canvas.getContext("webgpu"), "a WebGPU canvas");
  const format = navigator.gpu.getPreferredCanvasFormat();
  context.configure({ device, format });

  const module = device.createShaderModule({ code });
  const stage = (/** @type {string} */ name) => ({ module, entryPoint: named(reflection.entry_points, name).symbol });
  const pipeline = await device.createRenderPipelineAsync({
    layout: "auto",
    vertex: stage("Cover"),
    fragment: { ...stage("Paint"), targets: [{ format }] },
  });

  const view = named(reflection.resources, "view");
  const layout = present(view.type.kind === "struct" ? view.type : null, "the view's struct");
  const { UNIFORM, STORAGE, COPY_SRC, COPY_DST, MAP_READ } = GPUBufferUsage;
  const viewBuffer = device.createBuffer({ size: layout.size, usage: UNIFORM | COPY_DST });
  const offsetOf = (/** @type {string} */ name) => named(layout.members, name).offset;
  device.queue.writeBuffer(viewBuffer, offsetOf("size"), new Float32Array([canvas.width, canvas.height]));
  device.queue.writeBuffer(viewBuffer, offsetOf("rings"), new Uint32Array([RINGS]));
  const entries = [{ binding: bindingOf(view), resource: { buffer: viewBuffer } }];

  // A shader that prints nothing, or was compiled with `--print off`, has no such resource.
  const prints = reflection.resources.find((resource) => resource.role === "PrintBuffer");
  const printBuffer = device.createBuffer({ size: PRINT_BUFFER_BYTES, usage: STORAGE | COPY_SRC });
  const readback = device.createBuffer({ size: PRINT_BUFFER_BYTES, usage: MAP_READ | COPY_DST });
  if (prints) entries.push({ binding: bindingOf(prints), resource: { buffer: printBuffer } });

  const encoder = device.createCommandEncoder();
  const pass = encoder.beginRenderPass({
    colorAttachments: [{ view: context.getCurrentTexture().createView(), loadOp: "clear", storeOp: "store" }],
  });
  pass.setPipeline(pipeline);
  pass.setBindGroup(0, device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries }));
  pass.draw(3);
  pass.end();
  encoder.copyBufferToBuffer(printBuffer, 0, readback, 0, PRINT_BUFFER_BYTES);
  device.queue.submit([encoder.finish()]);

  await readback.mapAsync(GPUMapMode.READ);
  const { lines, dropped } = decodePrints(readback.getMappedRange(), reflection.print_sites);
  const shown = lines.map((line) => (line.isAssert ? `assertion failed: ${line.text}` : line.text));
  if (dropped) shown.push(`(${dropped} more lines did not fit)`);
  present(document.querySelector("pre"), "the log").textContent = shown.join("\n");
}

/** @param {Resource} resource */
function bindingOf(resource) {
  return present(resource.binding, `the binding of "${resource.name}"`).binding;
}

/** @param {string} path */
async function download(path) {
  const response = await fetch(path);
  if (!response.ok) throw new Error(`cannot load ${path}; compile target.nzsl first`);
  return response;
}

/**
 * @template {{ name: string }} T
 * @param {T[]} items
 * @param {string} name
 */
function named(items, name) {
  return present(
    items.find((item) => item.name === name),
    `"${name}" in the reflection`,
  );
}

/**
 * @template T
 * @param {T | null | undefined} value
 * @param {string} what
 */
function present(value, what) {
  if (value === null || value === undefined) throw new Error(`${what} is missing`);
  return value;
}
