// Headless Chromium, which is `$CHROMIUM` or else on PATH, with WebGPU on the processor; and a server on localhost for it.

import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, statSync } from "node:fs";
import { createServer } from "node:http";
import { extname, join } from "node:path";
import { chromium } from "playwright-core";

export const PATIENCE_MS = 120_000;

/** @type {Record<string, string>} */
const MEDIA_TYPES = { ".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml", ".wasm": "application/wasm" };
const SOFTWARE_WEBGPU = [
  "--enable-unsafe-webgpu",
  "--enable-features=Vulkan",
  "--use-webgpu-adapter=swiftshader",
  "--use-vulkan=swiftshader",
  "--use-angle=swiftshader",
];

/**
 * Serves the files of `folder`, and after them those of the tests.
 * @param {string} folder
 */
export async function startChromium(folder) {
  const server = createServer((request, response) => {
    // A URL's path has no `..` left.
    const { pathname } = new URL(request.url ?? "", "http://localhost");
    const name = [folder, import.meta.dirname].map((root) => join(root, pathname)).find((path) => existsSync(path) && statSync(path).isFile());
    response.writeHead(name ? 200 : 404, { "content-type": MEDIA_TYPES[extname(name ?? "")] ?? "text/plain" });
    response.end(name ? readFileSync(name) : "not found");
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const browser = await chromium.launch({
    executablePath: process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"]).toString().trim(),
    args: SOFTWARE_WEBGPU,
    // The browser has its own Vulkan driver, and must not load the libraries of the other tests' devices.
    env: { PATH: process.env.PATH ?? "", HOME: folder },
  });
  return { browser, origin: `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}` };
}

/**
 * The pixels of the page's canvas, as the screen has them.
 * @param {import("playwright-core").Page} page
 * @param {number[][]} places In the canvas's own pixels, however large it is shown.
 */
export async function pixelsOf(page, places) {
  const picture = [...(await page.locator("canvas").screenshot())];
  return page.locator("canvas").evaluate(async (/** @type {HTMLCanvasElement} */ canvas, { picture, places }) => {
    const bitmap = await createImageBitmap(new Blob([Uint8Array.from(picture)]));
    const context = new OffscreenCanvas(bitmap.width, bitmap.height).getContext("2d");
    context?.drawImage(bitmap, 0, 0);
    const scale = Math.min(bitmap.width / canvas.width, bitmap.height / canvas.height);
    return places.map(([x, y]) => {
      const [left, top] = [(x + 0.5 - canvas.width / 2) * scale + bitmap.width / 2, (y + 0.5 - canvas.height / 2) * scale + bitmap.height / 2];
      return [...(context?.getImageData(Math.floor(left), Math.floor(top), 1, 1).data ?? [])];
    });
  }, { picture, places });
}
