// The JSON that `--reflect` writes. Sizes and offsets count bytes. Later versions may add fields.

export interface Reflection {
  version: 1;
  entry_points: EntryPoint[];
  resources: Resource[];
  overrides: Override[];
  /** NZSL's options, with the values that the code was made with. */
  options: SourceOption[];
  /** What the records of the print buffer refer to. */
  print_sites: PrintSite[];
  pipes: Pipe[];
  /** What the code needs of a device, in the target's own words: for WGSL, WebGPU's features. */
  features: string[];
}

export type Size3 = [x: number, y: number, z: number];

export interface EntryPoint {
  /** In the source. */
  name: string;
  /** In the generated code. */
  symbol: string;
  stage: "Vertex" | "Fragment" | "Compute";
  workgroup_size: Size3;
  /** Indices into the reflection's `resources`. */
  resources: number[];
  inputs: Varying<Location>[];
  outputs: Varying<OutputSlot>[];
  /** On PTX and OpenCL, and wherever invocations are merged. */
  kernel?: Kernel;
  /** In GLSL, where each resource went. */
  slots?: Slot[];
  /** Beside a merged kernel, the version for launches of fewer blocks than `below_blocks`. */
  unmerged?: EntryPoint & { below_blocks: number };
}

export interface Varying<Slot> {
  name: string;
  slot: Slot;
  type: ValueType;
}

export interface Location {
  location: number;
  interpolation: "Perspective" | "Linear" | "Flat";
  sampling: "Center" | "Centroid" | "Sample" | "Either";
  blend_source: number | null;
  invariant?: true;
  relaxed_precision?: true;
}

export type OutputSlot =
  | { Location: Location }
  | { Position: { invariant: boolean } }
  | "PointSize" | "ClipDistances" | "CullDistances" | "Layer" | "ViewportIndex" | "FragDepth" | "SampleMask";

export interface Kernel {
  parameters: Parameter[];
  block: Size3;
  /** The grid is the workgroup count divided by this, rounded up. */
  workgroups_per_block: Size3;
  dynamic_shared_bytes: number;
  tensor_maps?: TensorMap[];
}

export type Parameter =
  | { kind: "pointer" | "byte_length"; resource: number }
  | { kind: "value"; resource: number; size: number }
  | { kind: "texture"; resource: number; element: number; sampler: number | null }
  | { kind: "sampler" | "comparison"; resource: number; element: number }
  | { kind: "workgroup_count"; axis: number }
  | { kind: "tensor_map"; resource: number; map: number };

export interface TensorMap {
  offset: number;
  element_bytes: number;
  width: Formula;
  lines: Formula;
  stride: Formula;
  block: [number, number];
}

export type Formula =
  | { kind: "constant"; value: number }
  | { kind: "value"; offset: number }
  | { kind: "operation"; operator: "add" | "subtract" | "multiply" | "divide" | "and" | "min" | "max"; left: Formula; right: Formula };

export interface Slot {
  resource: number | null;
  sampler: number | null;
  name: string;
  class: string;
  index: number;
  space: number;
  bytes?: number;
  compares?: true;
}

export type Access = "Read" | "Write" | "ReadWrite";

export interface Resource {
  name: string;
  space: "Uniform" | "PushConstant" | "Handle" | { Storage: Access };
  role: Role;
  /** Null for push constants, unless the target keeps them in a uniform buffer. */
  binding: { set: number; binding: number } | null;
  type: DataType;
  tag: string | null;
  block_tag?: string;
  /** It may overlap others that have this. */
  aliased?: true;
  /** It shares its binding with others that have this. */
  view?: true;
  /** Each element of its array is a buffer. */
  buffer_array?: true;
}

/** What the host puts in a resource. */
export type Role =
  | "Declared" | "Parameters" | "PrintBuffer" | "DrawParameters" | "WorkgroupCounts"
  | { SamplerOf: string }
  | { ElementOf: [name: string, index: number] }
  | { PipeRing: string };

export type Scalar = "Bool" | `${"I" | "U"}${8 | 16 | 32 | 64}` | "F16" | "F32" | "F64" | "BF16" | "F8E4M3" | "F8E5M2" | "Address";

export type DataType = ValueType | HandleType | ArrayType<HandleType>;

export type ValueType =
  | { kind: "scalar"; scalar: Scalar }
  | { kind: "vector"; scalar: Scalar; lanes: number }
  | { kind: "matrix"; scalar: Scalar; columns: number; rows: number; stride: number }
  | ArrayType<ValueType>
  | { kind: "struct"; name: string; size: number; members: Member[]; tag: string | null };

export type HandleType = { kind: "texture" | "combined_sampler"; texture: Texture } | { kind: "sampler"; comparison: boolean };

export interface ArrayType<Element> {
  kind: "array";
  element: Element;
  /** Null for a run-time array. */
  length: number | null;
  stride: number;
}

export interface Member {
  name: string;
  offset: number;
  type: ValueType;
  tag: string | null;
}

export interface Texture {
  dimension: "D1" | "D2" | "D3" | "Cube" | "Buffer";
  /** A format is WebGPU's with capitals, such as `Rgba8Unorm`. */
  class: "Depth" | "External" | { Sampled: Scalar } | { Storage: [Scalar, Access, format: string | null] };
  arrayed: boolean;
  multisampled: boolean;
  atomic?: true;
  attachment?: number;
}

export interface Override {
  name: string;
  id: number | null;
  scalar: Scalar;
  required: boolean;
}

/** A string is an expression: an enum's variant, a vector, or an integer that a number would round. */
export type OptionValue = boolean | number | string;

export interface SourceOption {
  name: string;
  type: string;
  variants?: string[];
  default: OptionValue | null;
  value: OptionValue | null;
}

/** From 1. Unlike a diagnostic's, this column counts characters. */
export interface Position {
  file: string;
  line: number;
  column: number;
}

export interface PrintSite {
  is_assert: boolean;
  format: string;
  arguments: ValueType[];
  position: Position | null;
}

export interface Pipe {
  name: string;
  element: ValueType;
  element_stride: number;
  capacity: number;
  properties: {
    min_capacity: number;
    uses_valid: boolean;
    uses_ready: boolean;
    ready_latency: number;
    bits_per_symbol: number;
    first_symbol_in_high_order_bits: boolean;
    protocol: "Avalon" | "Axi";
  };
  writer: string | null;
  reader: string | null;
  ring?: Ring;
}

export interface Ring {
  tail_offset: number;
  head_offset: number;
  capacity_offset: number;
  patience_offset: number;
  abort_offset: number;
  stuck_offset: number;
  slots_offset: number;
  slot_stride: number;
  mark_offset: number | null;
  sites: { end: "Write" | "Read"; waits: boolean; position: Position | null }[];
}
