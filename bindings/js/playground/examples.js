// The examples, whose files are in `examples/`.

import { projectOf } from "./project.js";

/** @type {{ title: string, files: string[], inputs?: Record<string, string> }[]} */
export const EXAMPLES = [
  { title: "Julia set (NZSL)", files: ["julia.nzsl"] },
  { title: "Prefix sum (NZSL)", files: ["scan.nzsl"], inputs: { values: "[3, 1, 4, 1, 5, 9, 2, 6]", sums: "zeros:8", "Scan workgroups": "1" } },
  { title: "Torus (WGSL)", files: ["torus.wgsl"], inputs: { vertices: "6912" } },
  { title: "Histogram (WGSL)", files: ["histogram.wgsl"], inputs: { samples: "random:4096" } },
  { title: "Clouds (WESL)", files: ["clouds.wesl", "noise.wesl"] },
];

/** @param {typeof EXAMPLES[number]} example */
export async function loadExample({ files, inputs }) {
  const read = async (/** @type {string} */ name) => {
    const response = await fetch(new URL(`examples/${name}`, import.meta.url));
    if (!response.ok) throw new Error(`cannot load the example ${name}`);
    return { name, content: await response.text() };
  };
  return projectOf(await Promise.all(files.map(read)), inputs);
}
