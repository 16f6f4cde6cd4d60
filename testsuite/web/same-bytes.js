// Compares the WebAssembly with the `kiln` on the PATH: the code, the reflection and the messages, of refusals too.
//
//   node same-bytes.js WASM           a sample of the checkout's shaders
//   node same-bytes.js WASM CORPUS    all of them and the corpus, whose GLSL goes through glslang first, for every output

import { execFile } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, readdirSync, rmSync, statSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { CompileError, load } from "../../bindings/js/package/index.js";

/**
 * @import { Emit } from "kiln-compiler"
 * @typedef {{ group: string, path: string, modules?: string[], flags?: string[] }} Shader
 * @typedef {{ emit: Emit, flags: string[] }} Target
 */

/** @type {Target[]} */
const TARGETS = [
  ...(/** @type {const} */ (["wgsl", "spirv", "ptx", "glsl", "ir", "binary-ir", "json", "rust", "c"])).map((emit) => ({ emit, flags: [] })),
  { emit: "wgsl", flags: ["-O0", "--dialect=wgpu"] },
  { emit: "spirv", flags: ["--merge-invocations", "--remarks", "-g"] },
  { emit: "ptx", flags: ["--arch=sm_90a", "--remarks"] },
];
/** Of a missing module or an empty file, a tool that has files speaks otherwise than a library. */
const ABOUT_FILES = /^error\[(E0002|E0210|E0415)\]/m;
const CHECKOUT = resolve(import.meta.dirname, "../..");

const [wasm, corpus] = process.argv.slice(2);
const kiln = await load(wasm);
const scratch = mkdtempSync(join(tmpdir(), "same-bytes-"));
process.on("exit", () => rmSync(scratch, { recursive: true }));

const jobs = corpus ? [...ownShaders(), ...(await corpusShaders(resolve(corpus)))].flatMap((shader) => TARGETS.map((target) => ({ shader, target }))) : await sample();
const verdicts = await inParallel(jobs, ({ shader, target }, index) => compare(shader, target, index));
for (const group of new Set(jobs.map(({ shader }) => shader.group))) {
  const own = verdicts.filter((_, index) => jobs[index].shader.group === group);
  const [same, refused] = ["same", "refused"].map((verdict) => own.filter((given) => given === verdict).length);
  // If nearly all were refused, the comparison would say little.
  const passes = same + refused === own.length && same > own.length / 4;
  if (!passes) process.exitCode = 1;
  console.log(`${group}: ${corpus || !passes ? `of ${own.length} compilations, ${same} give the tool's bytes and ${refused} its refusals` : "the tool's bytes"}`);
}

function ownShaders() {
  const folders = ["pipelines/examples", "bindings/js/playground/examples", "testsuite/bench", "testsuite/cases", ...(corpus ? ["testsuite/golden"] : [])];
  return folders.flatMap((group) => filesUnder(join(CHECKOUT, group), /\.(nzsl|wgsl|wesl)$/).map((path) => {
    return { group, path, modules: [join(dirname(path), "modules")].filter(existsSync) };
  }));
}

/** The debug build is slow, so each shader has one target: PTX for the benchmarks, whose merging rests on hashes and floats. */
async function sample() {
  const shaders = ownShaders().filter(({ group }, index) => group !== "testsuite/cases" || index % 4 === 0);
  const jobs = shaders.map((shader, index) => ({ shader, target: TARGETS[shader.group === "testsuite/bench" ? 2 : index % TARGETS.length] }));
  const path = join(scratch, "julia.spv");
  await run("kiln", [join(CHECKOUT, "pipelines/examples/julia.nzsl"), "-o", path]);
  return [...jobs, ...TARGETS.map((target) => ({ shader: { group: "SPIR-V", path }, target }))];
}

/**
 * @param {string} corpus
 * @returns {Promise<Shader[]>}
 */
async function corpusShaders(corpus) {
  const rowsOf = (/** @type {string} */ language) =>
    readFileSync(join(corpus, language, "manifest.tsv"), "utf8").trim().split("\n").slice(1).map((row) => row.split("\t"));
  const wordsOf = (/** @type {string} */ cell) => (cell === "-" ? [] : cell.split(/[ ,]/));
  const nzsl = rowsOf("nzsl").map(([path, modules, options]) => ({
    group: "corpus NZSL",
    path: join(corpus, "nzsl", path),
    modules: wordsOf(modules).map((folder) => join(corpus, "nzsl", folder)),
    flags: wordsOf(options).map((option) => `-D${option}`),
  }));
  const wgsl = rowsOf("wgsl").map(([path]) => ({ group: "corpus WGSL", path: join(corpus, "wgsl", path) }));
  const spirv = await inParallel(rowsOf("glsl"), async ([source]) => {
    const path = join(scratch, `${source.replaceAll("/", "-")}.spv`);
    const { failed, stdout } = await run("glslang", ["-V", "--target-env", "vulkan1.2", join(corpus, "glsl", source), "-o", path]);
    if (failed) throw new Error(`glslang refuses ${source}: ${stdout}`);
    return { group: "corpus GLSL, as SPIR-V", path };
  });
  return [...nzsl, ...wgsl, ...spirv];
}

/**
 * @param {Shader} shader
 * @param {Target} target
 * @param {number} index
 */
async function compare({ path, modules = [], flags: own = [] }, { emit, flags: common }, index) {
  const [folder, name, flags] = [dirname(path), basename(path), [...own, ...common]];
  const reflected = join(scratch, `${index}.json`);
  const tool = await run("kiln", [name, `--emit=${emit}`, `--reflect=${reflected}`, ...flags, ...modules.map((module) => `-M${module}`)], folder);
  const expected = { messages: tool.stderr.trim(), ...(!tool.failed && { code: tool.stdout, reflection: JSON.parse(readFileSync(reflected, "utf8")) }) };
  rmSync(reflected, { force: true });

  let found;
  try {
    const { code, reflection, warnings } = kiln.compile({ name, content: readFileSync(path) }, {
      emit,
      flags,
      modules: new Map(modules.flatMap((module) => filesUnder(module, /\.nzsl$/)).map((file) => [file, readFileSync(file)])),
      loader: ({ kind, name }) => (kind === "file" && statSync(join(folder, name), { throwIfNoEntry: false })?.isFile() ? readFileSync(join(folder, name)) : null),
    });
    found = { messages: warnings.trim(), code: Buffer.from(code), reflection };
  } catch (error) {
    if (error instanceof CompileError && ABOUT_FILES.test(tool.stderr)) return "refused";
    found = { messages: error instanceof CompileError ? error.message.trim() : String(error) };
  }
  if (isDeepStrictEqual(found, expected)) return tool.failed ? "refused" : "same";
  const differing = Object.keys({ ...expected, ...found }).filter((key) => !isDeepStrictEqual(Reflect.get(found, key), Reflect.get(expected, key)));
  console.log(`FAILED ${path} --emit ${emit} ${flags.join(" ")}: ${differing.join(", ")}`);
  if (differing.includes("messages")) console.log(`the tool: ${expected.messages.slice(0, 500)}\nthe WebAssembly: ${found.messages.slice(0, 500)}`);
  return "different";
}

/**
 * @param {string} path A folder, or the one file.
 * @param {RegExp} pattern
 */
function filesUnder(path, pattern) {
  if (pattern.test(path)) return [path];
  return readdirSync(path, { recursive: true, encoding: "utf8" }).filter((file) => pattern.test(file)).sort().map((file) => join(path, file));
}

/**
 * @param {string} program
 * @param {string[]} args
 * @param {string} [cwd]
 * @returns {Promise<{ failed: boolean, stdout: Buffer, stderr: string }>}
 */
function run(program, args, cwd) {
  return new Promise((resolve, reject) => execFile(program, args, { cwd, encoding: "buffer", maxBuffer: 1 << 30 }, (error, stdout, stderr) => {
    if (error && typeof error.code !== "number") reject(error);
    else resolve({ failed: Boolean(error), stdout, stderr: String(stderr) });
  }));
}

/**
 * @template Item, Result
 * @param {Item[]} items
 * @param {(item: Item, index: number) => Promise<Result>} work
 */
async function inParallel(items, work) {
  /** @type {Result[]} */
  const results = [];
  const queue = items.entries();
  await Promise.all(Array.from({ length: availableParallelism() }, async () => {
    for (const [index, item] of queue) results[index] = await work(item, index);
  }));
  return results;
}
