import type { OptionValue, Reflection } from "./reflection.js";

export * from "./print.js";
export type * from "./reflection.js";

/** Where `kiln.wasm` is, or what it holds. In node, a string may be a path. */
export type Wasm = string | URL | Response | ArrayBuffer | ArrayBufferView | WebAssembly.Module;

/** Gives a compiler, from the package's own WebAssembly unless `wasm` says where else that is. */
export function load(wasm?: Wasm | Promise<Wasm>): Promise<Compiler>;

/** Its methods are synchronous. It holds nothing that must be freed, and works on after any error. */
export interface Compiler {
  /**
   * Compiles a source, or links several.
   * @throws {CompileError} if a source or a setting's value is wrong, or the target cannot express the program.
   */
  compile<E extends Emit = "wgsl">(source: Source | readonly Source[], settings?: Settings & { emit?: E }): Output<Code<E>>;
  /** What `defines` can set in the sources, and in all that they import. */
  options(source: Source | readonly Source[], settings?: Settings): ShaderOption[];
  /** What `kparse` writes, as RON: a syntax tree for NZSL, a module for WGSL and SPIR-V, and for WESL its text. */
  parse(source: Source, settings?: Settings): string;
  /** SPIR-V as text, for people to read. */
  disassemble(spirv: ArrayBuffer | ArrayBufferView): string;
  /** What a diagnostic's code means, as Markdown; null for an unknown code. */
  explain(code: string): string | null;
  /** The size of the WebAssembly's memory, of which 32 MiB is a stack that is mostly never touched. */
  readonly memoryBytes: number;
}

/** Text, or the bytes of text or of SPIR-V. */
export type Content = string | ArrayBuffer | ArrayBufferView;

/** The name is for messages, and its extension tells the language. Without one, text is NZSL unless `lang` is set. */
export type Source = Content | { name: string; content: Content };

export type Emit = "wgsl" | "spirv" | "glsl" | "ptx" | "json" | "rust" | "c" | "ir" | "binary-ir";

export type Code<E extends Emit> = E extends "spirv" | "binary-ir" ? Uint8Array<ArrayBuffer> : string;

export type ByName<T> = Readonly<Record<string, T>> | ReadonlyMap<string, T>;

export interface Settings {
  /** Options, overrides, and WESL's flags and constants. A string is an expression, as for `-D`. */
  defines?: ByName<boolean | number | bigint | string | undefined>;
  /** What the sources may import. An NZSL module goes by its `module` line; for WESL the name is a path, such as `noise/perlin.wesl`. */
  modules?: ByName<Content>;
  /** Is asked for what `modules` lacks, anew in each call. What it throws reaches the caller. */
  loader?: (request: ModuleRequest) => Content | null | undefined;
  lang?: "nzsl" | "wgsl" | "wesl" | "spirv";
  /** 2 by default. */
  optimize?: 0 | 1 | 2;
  /** Keeps only this entry point. */
  entry?: string;
  /** The stage to write as GLSL. */
  stage?: "vert" | "frag" | "comp";
  bounds?: "safe" | "unchecked";
  print?: "buffer" | "native" | "off";
  /** The first binding, in set 0, of the buffers that Kiln adds; 200 by default. */
  auxBinding?: number;
  /** Whose WGSL to write. */
  dialect?: "standard" | "wgpu";
  glslVersion?: "330" | "430" | "450" | "300es" | "310es";
  /** The API that will load SPIR-V. */
  env?: "vulkan1.1" | "vulkan1.2" | "vulkan1.3" | "opencl";
  /** The oldest GPU that PTX is to run on. */
  arch?: `sm_${string}`;
  /** Refuses all the WGSL that a browser would. */
  strict?: boolean;
  flipY?: boolean;
  /** Keeps source lines in SPIR-V and PTX. */
  debugInfo?: boolean;
  /** Any of the stages' flags, as the `kiln` tool takes them. They come after the other settings. */
  flags?: readonly string[];
}

export interface ModuleRequest {
  /** An NZSL module by its name, such as `Engine.Lighting`; or a WESL file by its path, such as `noise/perlin.wesl`. */
  kind: "module" | "file";
  name: string;
}

export interface Output<Code = string> {
  code: Code;
  /** The interface of exactly this code. */
  reflection: Reflection;
  /** Warnings and remarks. */
  diagnostics: Diagnostic[];
  /** The same, as the tool shows them; empty if there are none. */
  warnings: string;
}

export interface ShaderOption {
  name: string;
  /** NZSL's `option`; an override or a specialisation constant; a name in WESL's `@if`; WESL's `constants::NAME`. */
  kind: "option" | "override" | "flag" | "constant";
  /** As NZSL spells it, such as `u32` or `vec3[f32]`. */
  type: string | null;
  /** The names of the variants, if the type is an enum. */
  variants: string[];
  default: OptionValue | null;
}

export interface Diagnostic {
  severity: "error" | "warning" | "remark";
  /** Such as `E0412`. A code keeps its meaning in every release; the wording of a message may change. */
  code: string;
  message: string;
  place: Place | null;
  notes: Note[];
}

export interface Note {
  severity: "note" | "help";
  message: string;
  place: Place | null;
}

/** Lines and columns count from 1. Columns and indices count UTF-16 units, as strings do. An end is just past the range. */
export interface Place {
  file: string;
  line: number;
  column: number;
  end_line: number;
  end_column: number;
  /** `content.slice(start, end)` is the marked text. Both are null in a file that the caller did not give. */
  start: number | null;
  end: number | null;
}

/** Its message has the diagnostics as the tool shows them, with source lines. */
export class CompileError extends Error {
  constructor(message: string, diagnostics: Diagnostic[]);
  /** At least one error, and any warnings that came with it. */
  diagnostics: Diagnostic[];
}

/** A bug in Kiln, or a shader that needs more stack or memory than the engine gives. */
export class InternalError extends Error {}
