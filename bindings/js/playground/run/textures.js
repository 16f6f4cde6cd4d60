// What stands for the textures and samplers that a shader declares.

/**
 * @import { Texture } from "../package/types/index.js"
 * @typedef {Omit<GPUBindGroupLayoutEntry, "binding" | "visibility">} Layout
 */

/** Of the picture, and so of each target and each 2D storage texture. */
export const PICTURE_SIZE = [384, 288];
const SAMPLED_SIDE = 64;
const SQUARE_SIDE = 8;
const ACCESSES = /** @type {const} */ ({ Read: "read-only", Write: "write-only", ReadWrite: "read-write" });

/**
 * A sampled texture is a chequerboard, and any other starts as zeros.
 * @param {GPUDevice} device
 * @param {Texture} texture
 */
export function makeTexture(device, texture) {
  const { dimension, multisampled } = texture;
  const { TEXTURE_BINDING, STORAGE_BINDING, COPY_DST, RENDER_ATTACHMENT } = GPUTextureUsage;
  const { storageTexture, texture: sampled } = textureLayout(texture);
  const side = SAMPLED_SIDE;
  const flat = storageTexture ? PICTURE_SIZE : [side, side];
  const size = { D1: [side, 1, 1], Buffer: [side, 1, 1], D2: [...flat, 1], D3: [side, side, side], Cube: [side, side, 6] }[dimension];
  const formats = /** @type {const} */ ({ "float": "rgba8unorm", "unfilterable-float": "rgba8unorm", "sint": "rgba8sint", "uint": "rgba8uint", "depth": "depth32float" });
  const made = device.createTexture({
    size,
    dimension: dimension === "D1" ? "1d" : dimension === "D3" ? "3d" : "2d",
    format: storageTexture?.format ?? formats[sampled?.sampleType ?? "float"],
    sampleCount: multisampled ? 4 : 1,
    usage: TEXTURE_BINDING | (storageTexture ? STORAGE_BINDING : multisampled ? RENDER_ATTACHMENT : COPY_DST),
  });
  if (!storageTexture && !multisampled && texture.class !== "Depth") {
    device.queue.writeTexture({ texture: made }, chequerboard(size), { bytesPerRow: 4 * size[0], rowsPerImage: size[1] }, size);
  }
  return made;
}

/**
 * @param {Texture} texture
 * @returns {Layout}
 */
export function textureLayout(texture) {
  const { class: kind, multisampled } = texture;
  const viewDimension = viewDimensionOf(texture);
  if (kind === "External") return { externalTexture: {} };
  if (kind === "Depth") return { texture: { viewDimension, multisampled, sampleType: "depth" } };
  if ("Storage" in kind) {
    const format = /** @type {GPUTextureFormat} */ (kind.Storage[2]?.toLowerCase());
    return { storageTexture: { viewDimension, access: ACCESSES[kind.Storage[1]], format } };
  }
  const float = multisampled ? "unfilterable-float" : "float";
  return { texture: { viewDimension, multisampled, sampleType: kind.Sampled === "I32" ? "sint" : kind.Sampled === "U32" ? "uint" : float } };
}

/** @param {Texture} texture */
export function viewDimensionOf({ dimension, arrayed }) {
  const plain = { D1: "1d", Buffer: "1d", D2: "2d", D3: "3d", Cube: "cube" }[dimension];
  return /** @type {GPUTextureViewDimension} */ (arrayed ? `${plain}-array` : plain);
}

/**
 * @param {boolean} compares
 * @param {boolean} mayFilter
 * @returns {{ layout: Layout, descriptor: GPUSamplerDescriptor }}
 */
export function samplerOf(compares, mayFilter) {
  const filter = compares || mayFilter ? "linear" : "nearest";
  return {
    layout: { sampler: { type: compares ? "comparison" : mayFilter ? "filtering" : "non-filtering" } },
    descriptor: { addressModeU: "repeat", addressModeV: "repeat", magFilter: filter, minFilter: filter, compare: compares ? "less-equal" : undefined },
  };
}

/** @param {number[]} size */
function chequerboard([width, height, depth]) {
  const texels = new Uint8Array(4 * width * height * depth);
  for (let index = 0; index < width * height * depth; index++) {
    const [x, y] = [index % width, Math.floor(index / width) % height];
    const isLight = (Math.floor(x / SQUARE_SIDE) + Math.floor(y / SQUARE_SIDE)) % 2 === 0;
    texels.set(isLight ? [255, 255, 255, 255] : [(255 * x) / width, (255 * y) / height, 128, 255], 4 * index);
  }
  return texels;
}
