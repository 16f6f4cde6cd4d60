// What to run and what to ask the user for, from the reflection. As in `krun`, each kernel is launched and then one draw is made.

import { nameOf } from "./values.js";

/**
 * @import { EntryPoint, Reflection, Resource, ValueType } from "../package/types/index.js"
 * @typedef {{ label: string, hint: string, fallback: string, choices?: string[] }} Field
 * @typedef {Field & { type: ValueType, offset: number }} DataField
 * @typedef {object} Plan
 * @property {{ entry: EntryPoint, workgroups: Field }[]} kernels
 * @property {EntryPoint | undefined} vertex
 * @property {EntryPoint | undefined} fragment
 * @property {{ count: Field, attributes: (DataField & { location: number })[] } | undefined} vertices
 * @property {Resource[]} resources Those that are used, one for each binding.
 * @property {Map<Resource, DataField[]>} data The parts of each buffer that the user fills.
 * @property {Field | undefined} picture Chooses among the targets and the textures that are written.
 * @property {Field[]} fields
 */

const DEFAULT_LENGTH = 16;
/** @type {[RegExp, string, ValueType["kind"]][]} Names that ask for a live value. */
const LIVE_NAMES = [
  [/time$|^seconds$/i, "time", "scalar"],
  [/size$|resolution$/i, "size", "vector"],
  [/pointer$|mouse$/i, "pointer", "vector"],
];
const TRIANGLE = [[-0.8, -0.8, 0, 1], [0.8, -0.8, 0, 1], [0, 0.8, 0, 1]];
const COLOURS = [[1, 0, 0, 1], [0, 1, 0, 1], [0, 0, 1, 1]];

/**
 * @param {Reflection} reflection
 * @param {Record<string, string>} inputs
 * @returns {Plan}
 */
export function planOf(reflection, inputs) {
  /** @type {Field[]} */
  const fields = [];
  /** @type {<F extends Field>(field: F) => F} */
  const ask = (field) => {
    while (fields.some(({ label }) => label === field.label)) field.label += "′";
    fields.push(field);
    return field;
  };
  const ofStage = (/** @type {EntryPoint["stage"]} */ stage) => reflection.entry_points.filter((entry) => entry.stage === stage);
  const choose = (/** @type {EntryPoint["stage"]} */ stage) => {
    const entries = ofStage(stage);
    const field = choiceOf(`${stage.toLowerCase()} stage`, entries.map((entry) => entry.symbol));
    if (entries.length > 1) ask(field);
    return entries.find((entry) => entry.symbol === textOf(field, inputs));
  };

  const fragment = choose("Fragment");
  const vertex = fragment && choose("Vertex");
  const used = [...ofStage("Compute"), vertex, fragment].flatMap((entry) => entry?.resources ?? []).sort((a, b) => a - b);
  const resources = [...Map.groupBy(used.map((index) => reflection.resources[index]), bindingOf).values()].map(
    (sharers) => sharers.find(isWritable) ?? sharers[0],
  );
  const data = new Map(resources.filter(isUsersBuffer).map((resource) => [resource, dataFieldsOf(resource).map(ask)]));
  const kernels = ofStage("Compute").map((entry) => ({
    entry,
    workgroups: ask({ label: `${entry.name} workgroups`, hint: "a count, [x, y, z], or auto: enough for its texture or its longest array", fallback: "auto" }),
  }));
  const vertices = vertex && {
    attributes: vertex.inputs.map((input, index) => ask(attributeOf(input, index === 0 ? TRIANGLE : COLOURS))),
    count: ask({ label: "vertices", hint: "how many to draw, or auto: as many as there is data for, or else 3", fallback: "auto" }),
  };
  const pictures = [...targetsOf(fragment), ...resources.filter(isPicture)].map(({ name }) => name);
  const picture = pictures.length ? choiceOf("picture", pictures) : undefined;
  if (picture && pictures.length > 1) ask(picture);
  return { kernels, vertex, fragment, vertices, resources, data, picture, fields };
}

/**
 * @param {Field} field
 * @param {Record<string, string>} inputs
 */
export function textOf({ label, fallback, choices }, inputs) {
  const typed = Object.hasOwn(inputs, label) ? inputs[label].trim() : "";
  return typed && (!choices || choices.includes(typed)) ? typed : fallback;
}

/** @param {EntryPoint | undefined} fragment */
export function targetsOf(fragment) {
  return (fragment?.outputs ?? []).flatMap(({ name, slot, type }) => {
    if (typeof slot !== "object" || !("Location" in slot) || slot.Location.blend_source) return [];
    return [{ name: name || `location ${slot.Location.location}`, location: slot.Location.location, type }];
  });
}

/** @param {Resource} resource */
export function bindingOf({ binding }) {
  return `${binding?.set} ${binding?.binding}`;
}

/** @param {Resource} resource */
export function isWritable({ space }) {
  return typeof space === "object" && space.Storage !== "Read";
}

/** @param {Resource} resource */
export function isPicture({ type }) {
  if (type.kind !== "texture" || type.texture.dimension !== "D2" || type.texture.arrayed) return false;
  const kind = type.texture.class;
  return typeof kind === "object" && "Storage" in kind && kind.Storage[1] !== "Read";
}

/** @param {Resource} resource */
function isUsersBuffer({ space, role }) {
  return space !== "Handle" && (role === "Declared" || role === "Parameters" || (typeof role === "object" && "ElementOf" in role));
}

/**
 * @param {string} label
 * @param {string[]} choices
 * @returns {Field}
 */
function choiceOf(label, choices) {
  return { label, hint: "", fallback: choices[0], choices };
}

/**
 * A field for each member of a struct, or else one for the whole.
 * @param {Resource} resource
 * @returns {DataField[]}
 */
function dataFieldsOf(resource) {
  const whole = /** @type {ValueType} */ (resource.type);
  const parts = whole.kind === "struct" ? whole.members : [{ name: resource.name, offset: 0, type: whole }];
  const prefix = whole.kind === "struct" && resource.role !== "Parameters" ? `${resource.name}.` : "";
  return parts.map(({ name, offset, type }) => ({
    label: prefix + name,
    hint: nameOf(type),
    fallback: fallbackOf(name, type, isWritable(resource)),
    type,
    offset,
  }));
}

/**
 * @param {string} name
 * @param {ValueType} type
 * @param {boolean} isWritten
 */
function fallbackOf(name, type, isWritten) {
  if (type.kind === "array") return (isWritten ? "zeros" : "ramp") + (type.length === null ? `:${DEFAULT_LENGTH}` : "");
  const live = LIVE_NAMES.find(([pattern, , kind]) => pattern.test(name) && type.kind === kind);
  return live && !isWritten ? live[1] : JSON.stringify(plainValue(type, isWritten ? 0 : 1));
}

/**
 * `number` everywhere, but only along a matrix's diagonal. Arrays are left out, and so are zero.
 * @param {ValueType} type
 * @param {number} number
 * @returns {unknown}
 */
function plainValue(type, number) {
  /** @type {(length: number, part: (index: number) => unknown) => unknown[]} */
  const list = (length, part) => Array.from({ length }, (_, index) => part(index));
  switch (type.kind) {
    case "scalar":
      return type.scalar === "Bool" ? Boolean(number) : number;
    case "vector":
      return list(type.lanes, () => number);
    case "matrix":
      return list(type.columns, (column) => list(type.rows, (row) => (row === column ? number : 0)));
    case "struct":
      return Object.fromEntries(type.members.map((member) => [member.name, plainValue(member.type, number)]));
    case "array":
      return undefined;
  }
}

/**
 * @param {EntryPoint["inputs"][number]} input
 * @param {number[][]} corners
 * @returns {DataField & { location: number }}
 */
function attributeOf({ name, slot: { location }, type }, corners) {
  const lanes = type.kind === "vector" ? type.lanes : 1;
  const isFloat = "scalar" in type && type.scalar.startsWith("F");
  // A vertex buffer holds floats in 32 bits, whatever the stage takes.
  const element = isFloat ? { ...type, scalar: /** @type {const} */ ("F32") } : type;
  const values = corners.map((corner) => corner.slice(0, lanes).map((lane) => (isFloat ? lane : 0)));
  return {
    label: name || `location ${location}`,
    hint: `a ${nameOf(type)} for each vertex`,
    fallback: JSON.stringify(lanes > 1 ? values : values.flat()),
    type: { kind: "array", element, length: null, stride: 4 * lanes },
    offset: 0,
    location,
  };
}
