// Times the WebAssembly in node: `node times.js WASM`. Each figure is the least of its rounds.

import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { load } from "../../bindings/js/package/index.js";

const read = (/** @type {string} */ name) => readFileSync(new URL(`../../pipelines/examples/${name}`, import.meta.url), "utf8");
const modules = { "Color.nzsl": read("material/modules/Color.nzsl"), "Lighting.nzsl": read("material/modules/Lighting.nzsl") };
const least = (/** @type {number} */ rounds, /** @type {() => number} */ time) => `${Math.min(...Array.from({ length: rounds }, time)).toFixed(1)} ms`;

const [wasm, isFirst] = process.argv.slice(2);
const started = performance.now();
const kiln = await load(wasm);
kiln.compile(read("saxpy.nzsl"));
if (isFirst) {
  console.log(performance.now() - started);
} else {
  console.log("load, and saxpy.nzsl to wgsl:", least(20, () => Number(execFileSync(process.execPath, [import.meta.filename, wasm, "first"]))));
  for (const [name, emit] of /** @type {const} */ ([["saxpy.nzsl", "wgsl"], ["material/material.nzsl", "wgsl"], ["attention.nzsl", "ptx"]])) {
    const source = read(name);
    console.log(`${name} to ${emit}:`, least(200, () => {
      const start = performance.now();
      kiln.compile(source, { emit, modules });
      return performance.now() - start;
    }));
  }
}
