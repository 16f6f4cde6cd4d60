// Runs WGSL or GLSL in headless Chromium. FOLDER is served on localhost.
//
//   node browse.js page FOLDER X,Y...     opens index.html, and writes its text and those pixels of its canvas
//   node browse.js prints FOLDER NAME     runs NAME.wgsl once, and writes the lines that kiln-print.js decodes
//   node browse.js webgl FOLDER NAME...   draws each scene as webgl.js describes, into NAME.picture.bin
//   node browse.js links FOLDER NAME...   says whether WebGL 2 links NAME.vert with NAME.frag

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { PATIENCE_MS, pixelsOf, startChromium } from "./chromium.js";

/** @type {Record<string, (page: import("playwright-core").Page) => Promise<void>>} */
const MODES = { page: showPage, prints: showPrints, webgl: drawScenes, links: showLinks };

const [mode, folder, ...rest] = process.argv.slice(2);
const { browser, origin } = await startChromium(folder);
try {
  const page = await browser.newPage();
  page.setDefaultTimeout(PATIENCE_MS);
  page.on("pageerror", (error) => console.log(`page error: ${error}`));
  await MODES[mode](page);
} finally {
  await browser.close();
}

/** @param {import("playwright-core").Page} page */
async function showPage(page) {
  await page.goto(`${origin}/index.html`);
  console.log(await page.getByRole("status").filter({ hasNotText: "Starting" }).textContent());
  console.log(await page.locator("pre").textContent());
  console.log(`title: ${await page.title()}; elements in the log: ${await page.locator("pre *").count()}`);
  const pixels = await pixelsOf(page, rest.map((place) => place.split(",").map(Number)));
  rest.forEach((place, index) => console.log(`pixel ${place}: ${pixels[index].join(" ")}`));
}

/** @param {import("playwright-core").Page} page */
async function showPrints(page) {
  await page.goto(`${origin}/${rest[0]}.wgsl`);
  const lines = await page.evaluate(async ({ name, decoder }) => {
    const { decodePrints } = await import(decoder);
    const reflection = await (await fetch(`${name}.json`)).json();
    const device = await (await navigator.gpu.requestAdapter())?.requestDevice({ requiredFeatures: reflection.features });
    if (!device) throw new Error("no WebGPU device");
    const module = device.createShaderModule({ code: await (await fetch(`${name}.wgsl`)).text() });
    const pipeline = await device.createComputePipelineAsync({ layout: "auto", compute: { module } });
    const size = 1 << 20;
    const buffer = device.createBuffer({ size, usage: GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC });
    const readback = device.createBuffer({ size, usage: GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST });
    const entries = [{ binding: reflection.resources[0].binding.binding, resource: { buffer } }];
    const encoder = device.createCommandEncoder();
    const pass = encoder.beginComputePass();
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries }));
    pass.dispatchWorkgroups(1);
    pass.end();
    encoder.copyBufferToBuffer(buffer, 0, readback, 0, size);
    device.queue.submit([encoder.finish()]);
    await readback.mapAsync(GPUMapMode.READ);
    return decodePrints(readback.getMappedRange(), reflection.print_sites).lines;
  }, { name: rest[0], decoder: "./kiln-print.js" });
  lines.forEach((/** @type {{ text: string }} */ line) => console.log(line.text));
}

/** @param {import("playwright-core").Page} page */
async function drawScenes(page) {
  await page.goto(`${origin}/webgl.js`);
  for (const name of rest) {
    const bytes = await page.evaluate(async ({ name, host }) => (await import(host)).draw(name), { name, host: "./webgl.js" });
    writeFileSync(join(folder, `${name}.picture.bin`), Uint8Array.from(bytes));
  }
}

/** @param {import("playwright-core").Page} page */
async function showLinks(page) {
  await page.goto(`${origin}/webgl.js`);
  const lines = await page.evaluate(async ({ names, host }) => {
    const [{ link }, gl] = [await import(host), new OffscreenCanvas(1, 1).getContext("webgl2")];
    const lines = [];
    for (const name of names) {
      lines.push(await link(gl, name).then(() => `ok ${name}`, (/** @type {Error} */ error) => `fail ${name}: ${error.message}`));
    }
    return lines;
  }, { names: rest, host: "./webgl.js" });
  console.log(lines.join("\n"));
}
