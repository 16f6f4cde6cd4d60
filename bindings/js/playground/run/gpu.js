// The WebGPU device, and its errors as exceptions.

/** @type {Promise<GPUDevice> | null} */
let current = null;

/**
 * The device, with all that the adapter has. After one is lost, or could not be had, the next call asks again.
 * @param {(reason: string) => void} onLost
 */
export function getDevice(onLost) {
  current ??= requestDevice().then(
    (device) => {
      device.lost.then(({ message }) => {
        current = null;
        onLost(message);
      });
      return device;
    },
    (error) => {
      current = null;
      throw error;
    },
  );
  return current;
}

async function requestDevice() {
  if (!navigator.gpu) {
    const why = isSecureContext ? "this browser has no WebGPU" : "WebGPU needs a page from localhost or over HTTPS";
    throw new Error(`${why}, so shaders are compiled but not run`);
  }
  const adapter = await navigator.gpu.requestAdapter();
  if (!adapter) throw new Error("WebGPU has no adapter here, so shaders are compiled but not run");
  /** @type {Record<string, number>} */
  const requiredLimits = {};
  for (const limit in adapter.limits) requiredLimits[limit] = Reflect.get(adapter.limits, limit);
  return adapter.requestDevice({ requiredFeatures: /** @type {GPUFeatureName[]} */ ([...adapter.features]), requiredLimits });
}

/**
 * Throws the first error that the device finds in what `work` asks of it.
 * @template T
 * @param {GPUDevice} device
 * @param {() => T} work It must not wait, or it would catch the errors of other work.
 */
export async function checked(device, work) {
  const filters = /** @type {const} */ (["validation", "out-of-memory", "internal"]);
  for (const filter of filters) device.pushErrorScope(filter);
  let result;
  let errors;
  try {
    result = work();
  } finally {
    errors = Promise.all(filters.map(() => device.popErrorScope()));
  }
  const error = (await errors).find(Boolean);
  if (error) throw new Error(`WebGPU: ${error.message.trim()}`);
  return result;
}
