// The npm package, as it is installed in the current folder.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { resolve } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { Worker } from "node:worker_threads";
import { gzipSync } from "node:zlib";

/** @import { Place, Settings } from "kiln-compiler" */

const locate = (/** @type {string} */ name) => pathToFileURL(createRequire(resolve("anchor.js")).resolve(name));
const [index, wasm] = ["kiln-compiler", "kiln-compiler/kiln.wasm"].map(locate);
/** @type {typeof import("kiln-compiler")} */
const { CompileError, InternalError, load } = await import(index.href);
const kiln = await load();

const HEADER = '[nzsl_version("1.1"), feature(kiln)]';
const kernel = (/** @type {string} */ items, /** @type {string} */ statements) => `${HEADER} module; ${items}
  external { [binding(0)] data: storage[dyn_array[f32]] }
  [entry(compute), workgroup(1)] fn Main() { let x = data[0]; ${statements} data[0] = x; }`;
const PLAIN = kernel("", "x *= 3.0;");
const IMPORTING = kernel("import Gain from Tone;", "x *= Gain;");
const tone = (/** @type {string} */ gain) => `${HEADER} module Tone; [export] const Gain = ${gain};`;

/** @param {() => unknown} work */
function errorOf(work) {
  try {
    work();
  } catch (error) {
    assert.ok(error instanceof CompileError, String(error));
    return error;
  }
  return assert.fail("it compiled");
}

test("the WebAssembly is under 2 MB with gzip", () => {
  const { length } = gzipSync(readFileSync(wasm), { level: 9 });
  assert.ok(length < 2_000_000, `it has ${length} bytes`);
});

test("the WebAssembly loads from a path, a URL, bytes, a response and a module", async () => {
  const bytes = readFileSync(wasm);
  const module = new WebAssembly.Module(bytes);
  for (const given of [decodeURI(wasm.pathname), wasm, bytes, Promise.resolve(new Response(bytes)), module]) {
    assert.match((await load(given)).explain("E0412") ?? "", /\w/);
  }
  await assert.rejects(load(new Response("<!doctype html>")), /is not WebAssembly/);
  await assert.rejects(load(new Response("", { status: 404 })), /status 404/);
});

test("a worker compiles", async () => {
  const script = `import(${JSON.stringify(index.href)}).then(async ({ load }) =>
    require("node:worker_threads").parentPort.postMessage((await load()).compile(${JSON.stringify(PLAIN)}).code))`;
  assert.deepEqual(await once(new Worker(script, { eval: true }), "message"), [kiln.compile(PLAIN).code]);
});

test("each language is read, and SPIR-V in any view of its bytes", () => {
  const wgsl = "@compute @workgroup_size(7) fn seven() {}";
  const spirv = kiln.compile(wgsl, { lang: "wgsl", emit: "spirv" }).code;
  const shifted = Uint8Array.of(0, ...spirv).subarray(1);
  const sources = [{ name: "a.wgsl", content: wgsl }, { name: "a.wesl", content: `@if(!Off) ${wgsl}` }, spirv.buffer, new Uint32Array(spirv.buffer), shifted];
  for (const source of sources) assert.deepEqual(kiln.compile(source).reflection.entry_points[0].workgroup_size, [7, 1, 1]);
  assert.match(kiln.disassemble(spirv), /OpEntryPoint GLCompute %\d+ "seven"/);
  assert.equal(errorOf(() => kiln.disassemble(spirv.subarray(0, 9))).diagnostics[0].code, "E0420");
  assert.match(kiln.parse(PLAIN), /tree:[^]*Float\(3\.0/);
});

test("several sources are linked", () => {
  const vertex = { name: "a.wgsl", content: "@vertex fn place() -> @builtin(position) vec4f { return vec4(0); }" };
  const stages = kiln.compile([vertex, PLAIN]).reflection.entry_points.map((entry) => entry.stage);
  assert.deepEqual(stages, ["Vertex", "Compute"]);
});

test("each setting is its flag", () => {
  const source = `${HEADER} module;
    struct Corner { [builtin(position)] position: vec4[f32] }
    external { [binding(0)] data: storage[dyn_array[f32]] }
    fn Twice(x: f32) -> f32 { return x * 2.0; }
    [entry(vert)] fn Place() -> Corner { return Corner(vec4[f32](1.0, 2.0, 3.0, 4.0)); }
    [entry(compute), workgroup(1)] fn Main() { data[u32(data[0])] = Twice(data[1]); print("done"); }`;
  /** @type {[Settings, string, Settings & { emit?: "ptx" | "glsl" | "spirv" }][]} */
  const cases = [
    [{ optimize: 0 }, "-O0", {}],
    [{ entry: "Main" }, "--entry Main", {}],
    [{ bounds: "unchecked" }, "--bounds unchecked", {}],
    [{ print: "off" }, "--print off", {}],
    [{ auxBinding: 9 }, "--aux-binding 9", {}],
    [{ flipY: true }, "--flip-y", {}],
    [{ arch: "sm_90" }, "--arch sm_90", { emit: "ptx", entry: "Main" }],
    [{ glslVersion: "430" }, "--glsl-version 430", { emit: "glsl", stage: "comp" }],
    [{ env: "vulkan1.1" }, "--env vulkan1.1", { emit: "spirv" }],
    [{ debugInfo: true }, "-g", { emit: "spirv" }],
  ];
  for (const [settings, flags, base] of cases) {
    const { code } = kiln.compile(source, { ...base, ...settings });
    assert.deepEqual(code, kiln.compile(source, { ...base, flags: flags.split(" ") }).code);
    assert.notDeepEqual(code, kiln.compile(source, base).code, flags);
  }
  const doubles = { name: "a.wgsl", content: "@group(0) @binding(0) var<storage, read_write> x: f64; @compute @workgroup_size(1) fn f() { x += 1; }" };
  assert.match(kiln.compile(doubles, { dialect: "wgpu" }).code, /f64/);
  errorOf(() => kiln.compile(doubles, { dialect: "wgpu", strict: true }));
});

test("options are listed, and set without rounding", () => {
  const source = kernel("option Gain: f32 = 1.5; option On: bool; option Seed: u64 = 18446744073709551615;", "if (On) x *= Gain;");
  const listed = kiln.options(source).map((option) => [option.name, option.type, option.default]);
  assert.deepEqual(listed, [["Gain", "f32", 1.5], ["On", "bool", null], ["Seed", "u64", "18446744073709551615"]]);
  const valuesOf = (/** @type {Settings["defines"]} */ defines) => kiln.compile(source, { defines }).reflection.options.map(({ value }) => value);
  assert.deepEqual(valuesOf({ Gain: 4, On: true, Seed: 2n ** 63n + 1n }), [4, true, "9223372036854775809"]);
  assert.deepEqual(valuesOf({ Gain: -0, On: false, Seed: "2 + 3" }), [-0, false, 5]);
  assert.deepEqual(valuesOf(new Map(Object.entries({ Gain: 2 ** 70, On: true, Seed: 0 }))).map(Number).map(Math.fround), [2 ** 70, 1, 0]);
  errorOf(() => valuesOf({ On: true, Seed: 2 ** 60 }));
});

test("modules come from memory, and an edit of one is seen", () => {
  for (const gain of ["5.0", "5.0", "6.0"]) {
    assert.ok(kiln.compile(IMPORTING, { modules: { "tone.nzsl": tone(gain) } }).code.includes(`* ${gain[0]}`));
  }
  assert.match(errorOf(() => kiln.compile(IMPORTING)).message, /Tone/);
});

test("a loader is asked in each call, and may compile", () => {
  for (const gain of ["5.0", "6.0"]) {
    const { code } = kiln.compile(IMPORTING, {
      loader(request) {
        assert.deepEqual(request, { kind: "module", name: "Tone" });
        assert.match(kiln.compile(PLAIN).code, /\* 3/);
        return tone(gain);
      },
    });
    assert.ok(code.includes(`* ${gain[0]}`));
  }
  const wesl = { name: "main.wesl", content: "@compute @workgroup_size(package::sizes::rows::Size) fn f() {}" };
  const { reflection } = kiln.compile(wesl, { loader: ({ kind, name }) => (`${kind} ${name}` === "file sizes/rows.wesl" ? "const Size = 9;" : null) });
  assert.equal(reflection.entry_points[0].workgroup_size[0], 9);
});

test("what a loader throws reaches the caller", () => {
  const thrown = new RangeError("Maximum call stack size exceeded");
  assert.throws(() => kiln.compile(IMPORTING, { loader: () => { throw thrown; } }), (error) => error === thrown);
  // @ts-expect-error The types forbid it too.
  assert.throws(() => kiln.compile(IMPORTING, { loader: async () => "" }), /cannot wait for a promise/);
  assert.match(kiln.compile(PLAIN).code, /\* 3/);
});

test("a place counts in the string as it was given", () => {
  /** @type {(text: string, place: Place | null) => void} */
  const check = (text, place) => {
    assert.ok(place && place.start !== null && place.end !== null);
    assert.equal(text.slice(place.start, place.end), "missing");
    assert.equal(text.split(/\r\n|\r|\n/)[place.line - 1].slice(place.column - 1, place.end_column - 1), "missing");
  };
  for (const before of ["", "\ufeff", "\ufeff/* é 😀 */", "// é😀\r\n\r\n/* 😀😀 e\u0301 \ud800 */", "\r\r\n\n\t"]) {
    const wgsl = `${before}const a = missing;\r\n`;
    check(wgsl, errorOf(() => kiln.compile(wgsl, { lang: "wgsl" })).diagnostics[0].place);
    const module = before + tone("missing");
    for (const settings of [{ modules: { "./é/tone.nzsl": module } }, { loader: () => module }]) {
      check(module, errorOf(() => kiln.compile(IMPORTING, settings)).diagnostics[0].place);
    }
    const importing = { name: "main.wesl", content: "@compute @workgroup_size(package::lib::a) fn f() {}" };
    for (const settings of [{ modules: { "./lib.wesl": wgsl } }, { loader: (/** @type {{ name: string }} */ { name }) => (name === "lib.wesl" ? wgsl : null) }]) {
      check(wgsl, errorOf(() => kiln.compile(importing, settings)).diagnostics[0].place);
    }
  }
});

test("warnings come as text and as data, and each code is explained", () => {
  const { warnings, diagnostics } = kiln.compile({ name: "a.wesl", content: "@compute @workgroup_size(1) fn f() {}" }, { defines: { Stray: true } });
  assert.deepEqual(diagnostics.map(({ severity }) => severity), ["warning"]);
  assert.ok(warnings.startsWith(`warning[${diagnostics[0].code}]: ${diagnostics[0].message}`));
  assert.match(kiln.explain(diagnostics[0].code) ?? "", /\w/);
  assert.equal(kiln.explain("E9999"), null);
});

test("what the WebAssembly lacks is refused by name", () => {
  /** @type {[Parameters<typeof kiln.compile>[0], object, RegExp][]} */
  const cases = [
    [{ name: "a.frag", content: "#version 450\nvoid main() {}" }, {}, /is GLSL, which needs glslang/],
    [kiln.compile(PLAIN, { emit: "binary-ir" }).code, {}, /is Kiln's IR/],
    [PLAIN, { emit: "hlsl" }, /no HLSL output/],
    [PLAIN, { emit: "msl" }, /no MSL output/],
    [PLAIN, { flags: ["--validate"] }, /no `--validate`/],
    [PLAIN, { emit: "spirv", flags: ["--asm"] }, /no `--asm`/],
    [PLAIN, { flags: ["-M", "folder"] }, /folder/],
    [PLAIN, { flags: ["--help"] }, /--help/],
    [PLAIN, { bounds: "loose" }, /loose/],
    ["", {}, /the file is empty/],
  ];
  for (const [source, settings, message] of cases) assert.match(errorOf(() => kiln.compile(source, settings)).message, message);
});

test("a misuse is a TypeError", () => {
  const misuses = [[undefined], [[]], [{ name: "a" }], [PLAIN, "spirv"], [PLAIN, { emit: "spv" }], [PLAIN, { optimise: 0 }], [PLAIN, { flags: "-O0" }],
    [PLAIN, { defines: { A: NaN } }], [PLAIN, { modules: [PLAIN] }], [PLAIN, { strict: "no" }], [PLAIN, { loader: {} }]];
  for (const args of misuses) assert.throws(() => Reflect.apply(kiln.compile, kiln, args), TypeError);
});

test("a panic is an InternalError, and the next call works", async () => {
  // No shader is known to cause one, so this sends a request that the package never would.
  const { Engine } = await import(new URL("engine.js", index).href);
  const engine = new Engine(new WebAssembly.Module(readFileSync(wasm)));
  const ask = (/** @type {object} */ request) => engine.run([Buffer.from(JSON.stringify(request))], () => null);
  assert.throws(() => ask({}), (error) => error instanceof InternalError && /well formed.*request\.rs.*bug in Kiln/.test(error.message));
  const [, text] = ask({ action: { explain: "E0412" }, flags: [], sources: [], modules: [], has_loader: false });
  assert.equal(Buffer.from(text).toString(), kiln.explain("E0412"));
});

test("deep nesting works, and past the limit is a CompileError", () => {
  /** @type {((depth: number) => string | { name: string, content: string })[]} */
  const shapes = [
    (depth) => kernel("", `x = ${"(1.0 + ".repeat(depth / 2)}x${")".repeat(depth / 2)};`),
    // Of all shapes, NZSL's calls take the most stack.
    (depth) => kernel("", `x = ${"sin(".repeat(depth / 2)}x${")".repeat(depth / 2)};`),
    (depth) => kernel("", `${"if (x > data[1]) { x = sin(x);".repeat(depth)}${"}".repeat(depth)}`),
    (depth) => ({ name: "a.wgsl", content: `var<private> x: f32; @compute @workgroup_size(1) fn f() { x = ${"sin(".repeat(depth)}x${")".repeat(depth)}; }` }),
  ];
  for (const shape of shapes) {
    for (const emit of /** @type {const} */ (["spirv", "ptx", "ir"])) assert.ok(kiln.compile(shape(600), { emit }).code.length);
    assert.match(errorOf(() => kiln.compile(shape(100_000))).message, /nest/);
  }
});

test("the end of the engine's stack is an InternalError, and the next call works", async () => {
  const script = `const { parentPort, workerData: [index, deep, plain] } = require("node:worker_threads");
    import(index).then(({ load }) => load()).then((kiln) => {
      try { kiln.compile(deep); } catch (error) { parentPort.postMessage([String(error), kiln.compile(plain).code]); return; }
      parentPort.postMessage(["it compiled"]);
    })`;
  const workerData = [index.href, kernel("", `x = ${"sin(".repeat(980)}x${")".repeat(980)};`), PLAIN];
  const [[error, code]] = await once(new Worker(script, { eval: true, workerData, resourceLimits: { stackSizeMb: 0.5 } }), "message");
  assert.match(error, /^InternalError: the shader nests too deeply/);
  assert.equal(code, kiln.compile(PLAIN).code);
});

test("memory does not grow over thousands of compilations", () => {
  const round = (/** @type {number} */ first) => {
    for (let at = first; at < first + 500; at++) {
      kiln.compile(IMPORTING, { modules: { [`tone${at}.nzsl`]: tone(`${at}.0`) }, emit: at % 2 ? "spirv" : "wgsl" });
      errorOf(() => kiln.compile(IMPORTING, { loader: () => tone(`missing${at}`) }));
    }
  };
  round(1000);
  const settled = kiln.memoryBytes;
  for (const first of [1500, 2000, 2500]) round(first);
  assert.ok(settled > 0);
  assert.equal(kiln.memoryBytes, settled);
});

test("the decoder stands alone, and takes any view", async () => {
  /** @type {typeof import("kiln-compiler")} */
  const { decodePrints } = await import(locate("kiln-compiler/print").href);
  const { print_sites } = kiln.compile(kernel("", 'print("{} at {}", x, address(u64(x)));'), { emit: "ptx" }).reflection;
  const words = Uint32Array.of(8, 0, 0, 0, 0, 0, 0, 0, 0, 0x3fc00000, 0x10, 0x2);
  for (const buffer of [words.buffer, words, Uint8Array.of(0, ...new Uint8Array(words.buffer)).subarray(1)]) {
    assert.deepEqual(decodePrints(buffer, print_sites).lines.map(({ text }) => text), ["1.5 at 0x200000010"]);
  }
});
