// Settings, as the flags of the `kiln` tool. The compiler checks their values.

import { entriesOf } from "./files.js";

/** @import { Settings } from "./types/index.js" */

/** @type {Record<string, string>} */
const VALUES = {
  lang: "--lang",
  optimize: "-O",
  entry: "--entry",
  stage: "--stage",
  bounds: "--bounds",
  print: "--print",
  auxBinding: "--aux-binding",
  dialect: "--dialect",
  glslVersion: "--glsl-version",
  env: "--env",
  arch: "--arch",
};
/** @type {Record<string, string>} */
const SWITCHES = { strict: "--strict", flipY: "--flip-y", debugInfo: "--debug-info" };
const KNOWN = ["emit", "defines", "modules", "loader", ...Object.keys(VALUES), ...Object.keys(SWITCHES), "flags"];

/** @param {Settings} settings */
export function flagsOf(settings) {
  if (typeof settings !== "object" || !settings) throw new TypeError('the settings must be an object, such as { emit: "spirv" }');
  const words = [];
  for (const [key, value] of Object.entries(settings)) {
    if (!KNOWN.includes(key)) throw new TypeError(`\`${key}\` is no setting; there are ${KNOWN.join(", ")}`);
    if (value === undefined) continue;
    if (key in VALUES) words.push(`${VALUES[key]}=${value}`);
    if (key in SWITCHES && typeof value !== "boolean") throw new TypeError(`\`${key}\` must be true or false`);
    if (key in SWITCHES && value) words.push(SWITCHES[key]);
  }
  for (const [name, value] of entriesOf(settings.defines, "defines")) {
    if (value !== undefined) words.push(`--define=${name}=${spell(name, value)}`);
  }
  const { flags = [] } = settings;
  if (!Array.isArray(flags) || flags.some((flag) => typeof flag !== "string")) {
    throw new TypeError('`flags` must be an array of strings, such as ["--merge", "2,2"]');
  }
  return [...words, ...flags];
}

/**
 * @param {string} name
 * @param {unknown} value
 */
function spell(name, value) {
  if (Object.is(value, -0)) return "-0.0";
  // Its digits would make an integer that no type holds, or another one than the caller wrote.
  if (Number.isInteger(value) && !Number.isSafeInteger(value)) return Number(value).toExponential();
  if (["string", "boolean", "bigint"].includes(typeof value) || Number.isFinite(value)) return String(value);
  throw new TypeError(`the define \`${name}\` must be a bool, a finite number, a bigint, or an expression as a string`);
}
