// All that the user has written and set, and where it comes from.

import { isSpirv, textOf } from "./package/files.js";

/**
 * @typedef {{ name: string, content: string | Uint8Array }} File
 * @typedef {object} Project
 * @property {File[]} files The first is compiled, and may import the others.
 * @property {Record<string, string>} defines
 * @property {Record<string, string>} inputs What is typed in the fields of a run, by their labels.
 * @property {0 | 1 | 2} level
 * @property {string} flags
 * @property {boolean} isEdited Whether it has text that would be lost with it.
 */

const STORAGE_KEY = "kiln-playground-1";
const HAS_ENTRY_POINT = /\[\s*entry\s*\(|@(?:vertex|fragment|compute)\b|\bvoid\s+main/;

/**
 * @param {File[]} files
 * @param {Record<string, string>} inputs
 * @returns {Project}
 */
export function projectOf(files, inputs = {}) {
  return { files, defines: {}, inputs: { ...inputs }, level: 2, flags: "", isEdited: false };
}

/**
 * Files from the user's disk. One that has an entry point comes first.
 * @param {globalThis.File[]} chosen
 * @returns {Promise<File[]>}
 */
export async function readFiles(chosen) {
  const files = await Promise.all(chosen.map(async (file) => ({ name: file.name, content: contentOf(file.name, new Uint8Array(await file.arrayBuffer())) })));
  return files.sort((a, b) => Number(isProgram(b)) - Number(isProgram(a)));
}

/** @param {File} file */
export function isProgram({ content }) {
  return typeof content !== "string" || HAS_ENTRY_POINT.test(content);
}

/**
 * @param {string} name
 * @param {Uint8Array} bytes
 */
function contentOf(name, bytes) {
  if (/\.spv$/i.test(name) || isSpirv(bytes)) return bytes;
  // A text area has only this kind of line end.
  return textOf(bytes).replace(/\r\n?/g, "\n");
}

/** @param {Project} project */
export function remember(project) {
  const files = project.files.map(({ name, content }) => ({ name, content: typeof content === "string" ? content : [...content] }));
  try {
    localStorage.setItem(STORAGE_KEY, JSON.stringify({ ...project, files }));
  } catch {
    // Storage may be full or forbidden, and the page works without it.
  }
}

/** @returns {Project | null} */
export function recall() {
  try {
    /** @type {Project} */
    const stored = JSON.parse(localStorage.getItem(STORAGE_KEY) ?? "");
    const files = stored.files.map(({ name, content }) => ({ name, content: typeof content === "string" ? content : Uint8Array.from(content) }));
    return files.length ? { ...projectOf(files), ...stored, files } : null;
  } catch {
    return null;
  }
}
