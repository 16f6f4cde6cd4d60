// Draws with Kiln's GLSL ES 3.0 in WebGL 2, as a host would from the reflections. Runs in the page.
//
// A scene NAME has NAME.json; the stages NAME.vert and NAME.frag, made with `--flip-y`, each with its reflection in a
// further `.json`; and the bytes of each resource in NAME.RESOURCE.bin.

/**
 * @typedef {{ size: number[], vertices: number[][][], indices: number[], textures: Record<string, number[]> }} Scene
 * @typedef {{ resource: number | null, name: string, class: string, index: number, bytes?: number, compares?: boolean }} Slot
 */

/**
 * Gives the picture's bytes, from the top row down. The depth test is on, and back faces are culled.
 * @param {string} name
 */
export async function draw(name) {
  /** @type {Scene} */
  const scene = await (await fetch(`${name}.json`)).json();
  const [width, height] = scene.size;
  const gl = new OffscreenCanvas(width, height).getContext("webgl2", { antialias: false });
  if (!gl) throw new Error("no WebGL 2");
  const program = await link(gl, name);
  for (const stage of ["vert", "frag"]) {
    const reflection = await (await fetch(`${name}.${stage}.json`)).json();
    for (const slot of reflection.entry_points[0].slots ?? []) {
      if (slot.resource === null) continue;
      const resource = reflection.resources[slot.resource].name;
      const bytes = await (await fetch(`${name}.${resource}.bin`)).arrayBuffer();
      if (slot.class === "uniform_block") bindBlock(gl, program, slot, bytes);
      else if (slot.class === "texture_unit") bindTexture(gl, program, slot, bytes, scene.textures[resource]);
      else throw new Error(`no test sets a ${slot.class}`);
    }
  }
  scene.vertices.forEach((values, location) => {
    gl.bindBuffer(gl.ARRAY_BUFFER, gl.createBuffer());
    gl.bufferData(gl.ARRAY_BUFFER, new Float32Array(values.flat()), gl.STATIC_DRAW);
    gl.vertexAttribPointer(location, values[0].length, gl.FLOAT, false, 0, 0);
    gl.enableVertexAttribArray(location);
  });
  gl.bindBuffer(gl.ELEMENT_ARRAY_BUFFER, gl.createBuffer());
  gl.bufferData(gl.ELEMENT_ARRAY_BUFFER, new Uint32Array(scene.indices), gl.STATIC_DRAW);

  gl.frontFace(gl.CW);
  gl.enable(gl.CULL_FACE);
  gl.enable(gl.DEPTH_TEST);
  gl.clearColor(0, 0, 0, 1);
  gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
  gl.drawElements(gl.TRIANGLES, scene.indices.length, gl.UNSIGNED_INT, 0);
  const pixels = new Uint8Array(width * height * 4);
  gl.readPixels(0, 0, width, height, gl.RGBA, gl.UNSIGNED_BYTE, pixels);
  const error = gl.getError();
  if (error) throw new Error(`WebGL error ${error}`);
  return [...pixels];
}

/**
 * Puts the two stages of `name` in use.
 * @param {WebGL2RenderingContext} gl
 * @param {string} name
 */
export async function link(gl, name) {
  const program = gl.createProgram();
  for (const [stage, kind] of Object.entries({ vert: gl.VERTEX_SHADER, frag: gl.FRAGMENT_SHADER })) {
    const shader = /** @type {WebGLShader} */ (gl.createShader(kind));
    gl.shaderSource(shader, await (await fetch(`${name}.${stage}`)).text());
    gl.compileShader(shader);
    if (!gl.getShaderParameter(shader, gl.COMPILE_STATUS)) throw new Error(`${stage}: ${gl.getShaderInfoLog(shader)}`);
    gl.attachShader(program, shader);
  }
  gl.linkProgram(program);
  if (!gl.getProgramParameter(program, gl.LINK_STATUS)) throw new Error(`${gl.getProgramInfoLog(program)}`);
  gl.useProgram(program);
  return program;
}

/**
 * @param {WebGL2RenderingContext} gl
 * @param {WebGLProgram} program
 * @param {Slot} slot
 * @param {ArrayBuffer} bytes
 */
function bindBlock(gl, program, slot, bytes) {
  gl.uniformBlockBinding(program, gl.getUniformBlockIndex(program, slot.name), slot.index);
  gl.bindBufferBase(gl.UNIFORM_BUFFER, slot.index, gl.createBuffer());
  gl.bufferData(gl.UNIFORM_BUFFER, slot.bytes ?? Math.ceil(bytes.byteLength / 16) * 16, gl.STATIC_DRAW);
  gl.bufferSubData(gl.UNIFORM_BUFFER, 0, bytes);
}

/**
 * With `krun`'s default sampler.
 * @param {WebGL2RenderingContext} gl
 * @param {WebGLProgram} program
 * @param {Slot} slot
 * @param {ArrayBuffer} bytes
 * @param {number[]} size
 */
function bindTexture(gl, program, slot, bytes, [width, height]) {
  const target = gl.TEXTURE_2D;
  gl.uniform1i(gl.getUniformLocation(program, slot.name), slot.index);
  gl.activeTexture(gl.TEXTURE0 + slot.index);
  gl.bindTexture(target, gl.createTexture());
  if (slot.compares) {
    gl.texImage2D(target, 0, gl.DEPTH_COMPONENT32F, width, height, 0, gl.DEPTH_COMPONENT, gl.FLOAT, new Float32Array(bytes));
    gl.texParameteri(target, gl.TEXTURE_COMPARE_MODE, gl.COMPARE_REF_TO_TEXTURE);
  } else {
    gl.texImage2D(target, 0, gl.RGBA8, width, height, 0, gl.RGBA, gl.UNSIGNED_BYTE, new Uint8Array(bytes));
  }
  gl.texParameteri(target, gl.TEXTURE_MIN_FILTER, gl.LINEAR);
  for (const axis of [gl.TEXTURE_WRAP_S, gl.TEXTURE_WRAP_T]) gl.texParameteri(target, axis, gl.CLAMP_TO_EDGE);
}
