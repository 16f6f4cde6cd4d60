// Compiles off the page's thread. It is given the compiled WebAssembly, and then jobs.

import { CompileError, load } from "./package/index.js";
import { STAGES } from "./stages.js";

/**
 * @import { Compiler, Diagnostic, Output, Settings, ShaderOption } from "./package/types/index.js"
 * @import { Message } from "./messages.js"
 * @import { Project } from "./project.js"
 * @import { Product } from "./stages.js"
 * @typedef {{ project: Project, stage: number }} Job
 * @typedef {object} Outcome What has failed is undefined.
 * @property {ShaderOption[]} [options]
 * @property {Output} [wgsl]
 * @property {Product} [product]
 * @property {Message[]} messages
 * @property {(string | undefined)[]} listings The text of each file of SPIR-V.
 * @property {number} milliseconds What the WGSL took.
 */

/** @type {Promise<Compiler>} */
let compiler;
onmessage = (/** @type {MessageEvent<WebAssembly.Module | Job>} */ { data }) => {
  if (data instanceof WebAssembly.Module) compiler = load(data);
  else compiler.then((kiln) => postMessage(work(kiln, data))).catch(reportError);
};

/**
 * @param {Compiler} kiln
 * @param {Job} job
 * @returns {Outcome}
 */
function work(kiln, { project, stage }) {
  /** @type {Message[]} */
  const messages = [];
  const tell = (/** @type {Diagnostic[]} */ diagnostics = []) => {
    for (const { severity: kind, message: text, ...rest } of diagnostics) messages.push({ kind, text, ...rest, explanation: kiln.explain(rest.code) });
  };
  /** @type {<T>(step: () => T) => T | undefined} */
  const attempt = (step) => {
    try {
      return step();
    } catch (error) {
      if (error instanceof CompileError) tell(error.diagnostics);
      else messages.push({ kind: "error", text: String(error) });
    }
  };

  // SPIR-V cannot be imported, so each such file is linked with the first.
  const sources = project.files.filter((file, index) => index === 0 || typeof file.content !== "string");
  const modules = new Map(project.files.filter((file) => !sources.includes(file)).map((file) => [file.name, file.content]));
  /** @type {Settings} */
  const plain = { modules, optimize: project.level, flags: project.flags.split(/\s+/).filter(Boolean) };
  const options = attempt(() => kiln.options(sources, { ...plain, defines: project.defines })) ?? attempt(() => kiln.options(sources, plain));
  // What the source no longer declares is kept, for when it does again, but is not given.
  const defines = Object.entries(project.defines).filter(([name]) => options?.some((option) => option.name === name));
  const settings = { ...plain, defines: new Map(defines) };
  messages.length = 0;

  const started = performance.now();
  const wgsl = attempt(() => kiln.compile(sources, settings));
  const milliseconds = performance.now() - started;
  tell(wgsl?.diagnostics);
  const product = attempt(() => STAGES[stage].make(kiln, sources, settings));
  tell(product?.diagnostics);
  const distinct = [...new Map(messages.map((message) => [JSON.stringify(message), message])).values()];
  // The compilation has said what is wrong with a file that has no listing.
  const listings = project.files.map(({ content }) => (typeof content === "string" ? undefined : attempt(() => kiln.disassemble(content))));
  return { options, wgsl, product, messages: distinct, listings, milliseconds };
}
