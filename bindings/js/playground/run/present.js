// Copies a texture of any format to the canvas. An integer of 255 is full brightness.

/**
 * @param {GPUDevice} device
 * @param {HTMLCanvasElement} canvas It has the texture's size.
 * @param {GPUTexture} texture
 * @returns {(encoder: GPUCommandEncoder) => void}
 */
export function preparePresenting(device, canvas, texture) {
  const context = canvas.getContext("webgpu");
  if (!context) throw new Error("the canvas has no WebGPU context");
  const format = navigator.gpu.getPreferredCanvasFormat();
  if (context.getConfiguration?.()?.device !== device) context.configure({ device, format });

  const [scalar, brightest] = texture.format.endsWith("uint") ? ["u32", 255] : texture.format.endsWith("sint") ? ["i32", 255] : ["f32", 1];
  const module = device.createShaderModule({
    code: `@group(0) @binding(0) var picture: texture_2d<${scalar}>;
      @vertex fn cover(@builtin(vertex_index) index: u32) -> @builtin(position) vec4f {
        return vec4f(4 * f32(index & 1) - 1, 4 * f32(index >> 1) - 1, 0, 1);
      }
      @fragment fn copy(@builtin(position) pixel: vec4f) -> @location(0) vec4f {
        return vec4f(vec3f(textureLoad(picture, vec2u(pixel.xy), 0).rgb) / ${brightest}, 1);
      }`,
  });
  const pipeline = device.createRenderPipeline({ layout: "auto", vertex: { module }, fragment: { module, targets: [{ format }] } });
  const group = device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries: [{ binding: 0, resource: texture.createView() }] });
  return (encoder) => {
    const view = context.getCurrentTexture().createView();
    const pass = encoder.beginRenderPass({ colorAttachments: [{ view, loadOp: "clear", storeOp: "store" }] });
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, group);
    pass.draw(3);
    pass.end();
  };
}
