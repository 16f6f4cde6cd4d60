// The playground in headless Chromium, as `make playground` left it in the current folder. `kiln` must be on the PATH.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { after, afterEach, test } from "node:test";
import { PATIENCE_MS, pixelsOf, startChromium } from "./chromium.js";

const { browser, origin } = await startChromium(process.cwd());
after(() => browser.close());
// An animation then starts paused, at the time 0.
const context = await browser.newContext({ viewport: { width: 1400, height: 860 }, reducedMotion: "reduce" });
context.setDefaultTimeout(PATIENCE_MS);
/** @type {string[]} */
const faults = [];
context.on("weberror", (error) => faults.push(String(error.error())));
context.on("request", (request) => !request.url().includes(origin) && faults.push(`a request for ${request.url()}`));
afterEach(() => assert.deepEqual(faults.splice(0), []));

const page = await context.newPage();
await page.addInitScript(() => {
  const request = GPUAdapter.prototype.requestDevice;
  GPUAdapter.prototype.requestDevice = async function (descriptor) {
    const device = await request.call(this, descriptor);
    addEventListener("lose-device", () => device.destroy(), { once: true });
    return device;
  };
});
/** @type {string | false | undefined} What the next dialog is given; false dismisses it. */
let answer;
page.on("dialog", (dialog) => {
  const given = answer;
  answer = undefined;
  return given === false ? dialog.dismiss() : dialog.accept(given);
});
await page.goto(`${origin}/index.html`);

const editor = page.getByLabel("Source text");
const field = (/** @type {string} */ label) => page.getByLabel(label, { exact: true });
const log = (/** @type {string} */ kind) => page.locator(`#log .${kind} .text`).allTextContents();
const result = (/** @type {string} */ label) => field(`result ${label}`).textContent();
const native = (/** @type {string} */ source, /** @type {string[]} */ ...flags) => execFileSync("kiln", flags, { input: source });

/** Waits until the last change is compiled and run, and gives the run's status. */
async function settle(shown = page) {
  await shown.locator("body:not([aria-busy]) #status").filter({ hasNotText: "Loading" }).waitFor();
  return shown.locator("#run-status").filter({ hasNotText: "Running" }).textContent();
}

/** @param {Record<string, string | Buffer>} files */
async function open(files) {
  await page.locator("#chosen").setInputFiles(Object.entries(files).map(([name, content]) => ({ name, mimeType: "", buffer: Buffer.from(content) })));
  await page.getByRole("tab", { name: Object.keys(files)[0] }).waitFor();
  return settle();
}

/**
 * @param {string} title
 * @param {string} file
 */
async function openExample(title, file) {
  await field("Example").selectOption(title);
  await page.getByRole("tab", { name: file }).waitFor();
  return settle();
}

/**
 * Selects the first `old` in the editor, and types over it.
 * @param {string} old
 * @param {string} typed
 */
async function retype(old, typed) {
  await editor.evaluate((/** @type {HTMLTextAreaElement} */ area, old) => {
    area.focus();
    area.setSelectionRange(area.value.indexOf(old), area.value.indexOf(old) + old.length);
  }, old);
  await page.keyboard.type(typed);
  return settle();
}

/** The number and the note of each line that has one. */
function asides() {
  return page.locator("#lines > div").evaluateAll((rows) => rows.flatMap((row, index) => {
    const aside = row.querySelector(".aside");
    return aside ? [`${index + 1}: ${aside.textContent}`] : [];
  }));
}

/**
 * @param {number[][]} places
 * @param {number[][]} expected Red, green and blue, to one step.
 */
async function assertPixels(places, expected) {
  const found = await pixelsOf(page, places);
  assert.ok(expected.every((color, at) => color.every((channel, index) => Math.abs(channel - found[at][index]) <= 1)), JSON.stringify(found));
}

test("the first example draws, prints the pixel under the pointer, and plays", async () => {
  assert.equal(await settle(), "Paused");
  assert.match((await asides()).join(), /^26: \d+\.0 trips at \(192\.5, 144\.5\)$/);
  await page.locator("canvas").hover({ position: { x: 2, y: 2 } });
  await page.locator("#log .print", { hasText: /at \([12]\.5, [12]\.5\)/ }).waitFor();
  const still = await page.locator("canvas").screenshot();
  await page.getByRole("button", { name: "Play" }).click();
  await page.getByText("Playing").waitFor();
  await page.getByRole("button", { name: "Pause" }).click();
  await page.getByText("Paused").waitFor();
  assert.notDeepEqual(await page.locator("canvas").screenshot(), still);
});

test("each stage is shown, and saved as the tool writes it", async () => {
  const marks = {
    "Parsed": /tree:/, "Resolved": /Load\("reach"\)/, "Optimised": /module:/, "SPIR-V": /OpEntryPoint GLCompute/, "PTX": /\.version/,
    "GLSL": /#version 450/, "Reflection": /"print_sites"/, "WGSL": /@compute/,
  };
  await openExample("Prefix sum (NZSL)", "scan.nzsl");
  const texts = new Set();
  for (const [name, mark] of Object.entries(marks)) {
    await page.getByRole("tab", { name, exact: true }).click();
    await settle();
    const text = (await page.locator("#output").textContent()) ?? "";
    assert.match(text, mark);
    texts.add(text);
  }
  assert.equal(texts.size, 8);
  const [download] = await Promise.all([page.waitForEvent("download"), page.getByRole("button", { name: "Save" }).click()]);
  assert.equal(download.suggestedFilename(), "scan.wgsl");
  assert.deepEqual(readFileSync(await download.path()), execFileSync("kiln", ["scan.nzsl", "--emit=wgsl"], { cwd: "examples" }));
});

test("a kernel's values follow its inputs, and its prints and asserts stand at their lines", async () => {
  assert.equal(await result("sums"), "[3, 4, 8, 9, 14, 23, 25, 31]");
  assert.deepEqual(await asides(), ["38: the total is 31"]);
  await field("values").fill("[1, -2, 3]");
  await settle();
  assert.equal(await result("sums"), "[1, -1, 2, 2, 2, 2, 2, 2]");
  assert.deepEqual(await asides(), ["22: value 1 is -2", "38: the total is 2"]);
  assert.deepEqual(await log("assert"), ["value 1 is -2"]);

  await field("values").fill("[1.5]");
  assert.equal(await settle(), "Not run");
  assert.deepEqual(await log("error"), ["values: 1.5 is no i32"]);
  assert.equal(await field("values").getAttribute("aria-invalid"), "true");
  await field("values").fill("ramp:8");
  await field("Threads").fill("4");
  await settle();
  assert.equal(await result("sums"), "[0, 1, 3, 6, 0, 0, 0, 0]");
});

test("typing changes the output, and an error is marked in place until it is mended", async () => {
  await retype("sum = values[thread]", "/* é😀 */ sum = 10 * valeus[thread]");
  assert.equal(await page.locator("#status").textContent(), "1 error");
  assert.match((await asides()).join(), /^21: .*`valeus`/);
  assert.deepEqual(await page.locator(".underlined").allTextContents(), ["valeus"]);
  await page.getByRole("button", { name: "explain" }).click();
  assert.ok(await page.locator(".explanation").isVisible());
  await page.getByRole("button", { name: "scan.nzsl:21" }).click();
  assert.equal(await editor.evaluate((/** @type {HTMLTextAreaElement} */ area) => area.value.substr(area.selectionStart, 6)), "valeus");

  assert.equal(await retype("valeus", "values"), "Done");
  assert.equal(await result("sums"), "[0, 10, 30, 60, 0, 0, 0, 0]");
  assert.match((await page.locator("#output").textContent()) ?? "", /\* 10/);
  await retype("let sum = 0;", "let sum = 0;\n\n");
  await page.keyboard.press("Tab");
  await page.keyboard.type("// two lines more");
  await settle();
  assert.deepEqual(await asides(), ["40: the total is 60"]);
  const rows = await page.locator("#lines > div").evaluateAll((rows) => rows.map((row) => row.textContent.replace(row.querySelector(".aside")?.textContent ?? "", "")));
  assert.equal(rows.join("\n"), await editor.inputValue());
  assert.equal(rows[20], "        // two lines more");
});

test("a reload keeps the text, the options and the inputs, and an example does not replace them unasked", async () => {
  await page.reload();
  await settle();
  answer = false;
  await field("Example").selectOption("Torus (WGSL)");
  assert.equal(await field("Example").inputValue(), "");
  assert.equal(await result("sums"), "[0, 10, 30, 60, 0, 0, 0, 0]");
});

test("the other examples run", async () => {
  assert.equal(await openExample("Histogram (WGSL)", "histogram.wgsl"), "Done");
  const counts = JSON.parse((await result("counts")) ?? "");
  assert.equal(counts.reduce((/** @type {number} */ sum, /** @type {number} */ count) => sum + count), 4096);
  assert.equal((await log("print"))[7], `bin 7 has ${String(counts[7]).padStart(4)}`);

  assert.equal(await openExample("Torus (WGSL)", "torus.wgsl"), "Paused");
  const [corner, ring] = await pixelsOf(page, [[2, 2], [270, 115]]);
  assert.ok(corner[0] === 0 && ring[0] > 30 && ring[0] > ring[2], JSON.stringify([corner, ring]));

  assert.equal(await openExample("Clouds (WESL)", "clouds.wesl"), "Paused");
  const [day] = await pixelsOf(page, [[380, 284]]);
  await field("Dusk").check();
  await settle();
  const [dusk] = await pixelsOf(page, [[380, 284]]);
  assert.ok(day[2] >= day[0] && dusk[0] > dusk[2], JSON.stringify([day, dusk]));
});

test("a fragment stage alone gets coordinates, and a sampled texture is a chequerboard", async () => {
  await open({ "uv.wgsl": `@group(1) @binding(0) var squares: texture_2d<f32>; @group(1) @binding(1) var smoothly: sampler;
    @fragment fn f(@location(0) uv: vec2f) -> @location(0) vec4f { return vec4(uv, textureSample(squares, smoothly, uv).b, 1); }` });
  await assertPixels([[24, 18], [312, 18], [24, 270]], [[16, 16, 255], [207, 16, 255], [16, 239, 128]]);
});

test("WESL imports from another file, whose errors are marked there", async () => {
  await open({
    "tint.wesl": "const Tint = vec4(0.2, 0.4, constants::Blue, 1);",
    "flat.wesl": "import package::tint::Tint; @fragment fn f() -> @location(0) vec4f { return Tint; }",
  });
  assert.deepEqual(await page.locator("#files .error").allTextContents(), ["tint.wesl"]);
  await page.getByRole("button", { name: "tint.wesl:1" }).first().click();
  assert.match((await asides()).join(), /^1: .*Blue/);
  await field("Blue").fill("0.6");
  await settle();
  await assertPixels([[100, 100]], [[51, 102, 153]]);
});

test("a new file is a module, and a renamed one has another language", async () => {
  await open({ "main.nzsl": `[nzsl_version("1.1"), feature(kiln)] module; import Answer from Facts;
    [entry(compute), workgroup(1)] fn Main() { print("{}", Answer); }` });
  answer = "Facts.nzsl";
  await page.getByRole("button", { name: "New file" }).click();
  await editor.fill(`${await editor.inputValue()}[export] const Answer = 42;`);
  await settle();
  assert.deepEqual(await log("print"), ["42"]);

  await page.getByRole("button", { name: "Remove" }).click();
  await settle();
  assert.match((await log("error")).join(), /Facts/);
  answer = "main.wgsl";
  await page.getByRole("button", { name: "Rename" }).click();
  await editor.fill('enable kiln_print; @compute @workgroup_size(1) fn f() { print("now WGSL"); }');
  await settle();
  assert.deepEqual(await log("print"), ["now WGSL"]);
});

test("two files of SPIR-V are dropped, listed, linked and drawn with the vertices that are typed", async () => {
  const stages = {
    "a.vert.spv": "@vertex fn place(@location(0) corner: vec2f) -> @builtin(position) vec4f { return vec4(corner, 0, 1); }",
    "a.frag.spv": "@group(0) @binding(0) var<uniform> tint: vec4f; @fragment fn shade() -> @location(0) vec4f { return tint; }",
  };
  const files = Object.entries(stages).map(([name, source]) => ({ name, bytes: [...native(source, "--lang=wgsl", "--emit=spirv")] }));
  await page.evaluate((files) => {
    const dataTransfer = new DataTransfer();
    for (const { name, bytes } of files) dataTransfer.items.add(new File([Uint8Array.from(bytes)], name));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
  }, files);
  await page.getByRole("tab", { name: "a.frag.spv" }).waitFor();
  assert.equal(await settle(), "Done");
  assert.match(await editor.inputValue(), /OpEntryPoint Vertex/);
  assert.equal(await editor.isEditable(), false);
  await field("corner").fill("[[-1, 1], [1, 1], [-1, -1]]");
  await page.locator("#inputs input").first().fill("[1, 0.6, 0, 1]");
  await settle();
  await assertPixels([[20, 20], [360, 270]], [[255, 153, 0], [0, 0, 0]]);

  await open({ "cut.spv": Buffer.from(files[0].bytes.slice(0, 41)) });
  assert.equal(await page.locator("#status").textContent(), "1 error");
});

test("structs, matrices, parameters and pipes are laid out by the reflection, merged or not", async () => {
  await open({ "layout.nzsl": `[nzsl_version("1.1"), feature(kiln)] module;
    struct Item { weight: f32, at: vec3[f32] }
    [layout(std430)] struct Items { turn: mat3[f32], items: dyn_array[Item] }
    [auto_binding] external { batch: storage[Items] }
    [entry(compute), workgroup(2)] fn Turn([builtin(global_invocation_indices)] id: vec3[u32], scale: f32)
    { if (id.x < batch.items.Size()) batch.items[id.x].at = batch.turn * batch.items[id.x].at * scale; }` });
  await field("batch.turn").fill("[[0, 1, 0], [-1, 0, 0], [0, 0, 1]]");
  await field("batch.items").fill('[{"at": [1, 2, 3]}, {"weight": 0.1, "at": [4, 5, 6]}, {"at": [7, 8, 9]}]');
  await field("scale").fill("2");
  for (const flags of ["", "--merge 2,1,1"]) {
    await field("Flags").fill(flags);
    await settle();
    assert.deepEqual(JSON.parse((await result("batch.items")) ?? ""), [{ weight: 0, at: [-4, 2, 6] }, { weight: 0.1, at: [-10, 8, 12] }, { weight: 0, at: [-16, 14, 18] }]);
  }

  await open({ "pipe.nzsl": `[nzsl_version("1.1"), feature(kiln)] module;
    pipe Numbers: u32;
    [entry(compute), workgroup(1)] fn Give() { Numbers.Write(7); }
    [entry(compute), workgroup(1)] fn Take() { print("{}", Numbers.Read()); }` });
  assert.deepEqual(await log("print"), ["7"]);
  await field("Give workgroups").fill("0");
  await settle();
  assert.deepEqual(await log("error"), ["the pipe `Numbers` stays empty"]);
});

test("the user's text stays text", async () => {
  const tag = "<img src=x onerror=alert(1)>";
  await open({ [`${tag}.wgsl`]: `enable kiln_print; // ${tag}\n@compute @workgroup_size(1) fn f() { print("${tag}"); }` });
  assert.deepEqual(await asides(), [`2: ${tag}`]);
  assert.deepEqual(await log("print"), [tag]);
  assert.equal(await page.locator("main img").count(), 0);
});

test("GLSL, and what the device refuses, are messages", async () => {
  await open({ "a.frag": "#version 450\nvoid main() {}" });
  assert.match((await log("error")).join(), /needs glslang/);
  assert.equal(await open({ "wide.wgsl": "@compute @workgroup_size(1) fn f() {}" }), "Done");
  await field("f workgroups").fill("999999999");
  assert.equal(await settle(), "Not run");
  assert.match((await log("error")).join(), /^WebGPU: .*999999999/);
});

test("a lost device is a message, and Run gets another", async () => {
  await open({ "green.wgsl": "@fragment fn f() -> @location(0) vec4f { return vec4(0, 1, 0, 1); }" });
  await page.evaluate(() => dispatchEvent(new Event("lose-device")));
  await page.locator("#log .error", { hasText: "device was lost" }).waitFor();
  assert.equal(await retype("0, 1, 0", "0, 0, 1"), "Changed since the last run");
  await page.getByRole("button", { name: "Run", exact: true }).click();
  assert.equal(await settle(), "Done");
  await assertPixels([[50, 50]], [[0, 0, 255]]);
});

test("without WebGPU the page still compiles", async () => {
  const bare = await context.newPage();
  await bare.addInitScript(() => Reflect.deleteProperty(Navigator.prototype, "gpu"));
  await bare.goto(`${origin}/index.html`);
  assert.equal(await settle(bare), "Not run");
  assert.match((await bare.locator("#log").textContent()) ?? "", /this browser has no WebGPU/);
  assert.match((await bare.locator("#output").textContent()) ?? "", /@fragment/);
});

test("the package compiles on a page's own thread, and outlives a crash there", async () => {
  const found = await page.evaluate(async (index) => {
    /** @type {typeof import("kiln-compiler")} */
    const { load } = await import(index);
    const kiln = await load();
    try {
      kiln.compile("@compute @workgroup_size(package::a::b) fn f() {}", { lang: "wesl", loader() { throw new Error("no such file"); } });
    } catch (error) {
      return [String(error), kiln.compile("@compute @workgroup_size(3) fn f() {}", { lang: "wgsl" }).reflection.entry_points[0].workgroup_size];
    }
  }, "./package/index.js");
  assert.deepEqual(found, ["Error: no such file", [3, 1, 1]]);
});
