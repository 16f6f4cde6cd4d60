// Runs WGSL or GLSL in headless Chromium, which is `$CHROMIUM` or else on PATH. FOLDER is served on localhost.
//
//   node browse.js page FOLDER X,Y...     opens index.html, and writes its text and those pixels of its canvas
//   node browse.js prints FOLDER NAME     runs NAME.wgsl once, and writes the lines that kiln-print.js decodes
//   node browse.js webgl FOLDER NAME...   draws each scene as webgl.js describes, into NAME.picture.bin
//   node browse.js links FOLDER NAME...   says whether WebGL 2 links NAME.vert with NAME.frag

import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { basename, extname, join } from "node:path";
import { chromium } from "playwright-core";

/** @type {Record<string, string>} */
const MEDIA_TYPES = { ".html": "text/html", ".js": "text/javascript" };
const SOFTWARE_WEBGPU = [
  "--enable-unsafe-webgpu",
  "--enable-features=Vulkan",
  "--use-webgpu-adapter=swiftshader",
  "--use-vulkan=swiftshader",
  "--use-angle=swiftshader",
];
const PATIENCE_MS = 120_000;
/** @type {Record<string, (page: import("playwright-core").Page) => Promise<void>>} */
const MODES = { page: showPage, prints: showPrints, webgl: drawScenes, links: showLinks };

const [mode, folder, ...rest] = process.argv.slice(2);
const server = createServer((request, response) => {
  const files = [...readdirSync(folder).map((file) => join(folder, file)), join(import.meta.dirname, "webgl.js")];
  const name = files.find((file) => `/${basename(file)}` === request.url);
  response.writeHead(name ? 200 : 404, { "content-type": MEDIA_TYPES[extname(name ?? "")] ?? "text/plain" });
  response.end(name ? readFileSync(name) : "not found");
});
await once(server.listen(0, "127.0.0.1"), "listening");
const origin = `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}`;
const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"]).toString().trim(),
  args: SOFTWARE_WEBGPU,
  // The browser has its own Vulkan driver, and must not load the libraries of the other tests' devices.
  env: { PATH: process.env.PATH ?? "", HOME: folder },
});
try {
  const page = await browser.newPage();
  page.setDefaultTimeout(PATIENCE_MS);
  page.on("pageerror", (error) => console.log(`page error: ${error}`));
  await MODES[mode](page);
} finally {
  await browser.close();
  server.close();
}

/** @param {import("playwright-core").Page} page */
async function showPage(page) {
  await page.goto(`${origin}/index.html`);
  console.log(await page.getByRole("status").filter({ hasNotText: "Starting" }).textContent());
  console.log(await page.locator("pre").textContent());
  console.log(`title: ${await page.title()}; elements in the log: ${await page.locator("pre *").count()}`);
  const picture = (await page.locator("canvas").screenshot()).toString("base64");
  const pixels = await page.evaluate(async ({ picture, places }) => {
    const bitmap = await createImageBitmap(await (await fetch(`data:image/png;base64,${picture}`)).blob());
    const context = new OffscreenCanvas(bitmap.width, bitmap.height).getContext("2d");
    context?.drawImage(bitmap, 0, 0);
    return places.map(([x, y]) => `pixel ${x},${y}: ${context?.getImageData(x, y, 1, 1).data.join(" ")}`);
  }, { picture, places: rest.map((place) => place.split(",").map(Number)) });
  console.log(pixels.join("\n"));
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
