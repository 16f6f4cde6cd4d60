// Runs the latest program: once, or frame after frame if it takes the time or the pointer.

import { find, messageOf, showStatus } from "../dom.js";
import { RunFields } from "./fields.js";
import { getDevice } from "./gpu.js";
import { planOf } from "./plan.js";
import { FieldError, Scene } from "./scene.js";
import { PICTURE_SIZE } from "./textures.js";

/**
 * @import { Output } from "../package/types/index.js"
 * @import { Message } from "../messages.js"
 * @import { Plan } from "./plan.js"
 */

/** Results and printed lines could not be read at the rate of the frames. */
const TEXT_INTERVAL_MS = 250;
/** How long a run may take before the page says so. Only the browser or the driver can end one. */
const PATIENCE_MS = 5000;

export class RunPanel {
  #status = find("p", "run-status");
  #view = find("div", "scene");
  #canvas = find("canvas");
  #asTyped = find("input", "live");
  #pause = find("button", "pause");
  #run = find("button", "run");
  #fields;
  #onMessages;
  /** @type {{ wgsl: Output, inputs: Record<string, string> } | undefined} */
  #program;
  /** Each start, and each stop, ends the run before it. */
  #generation = 0;
  /** The run that may still be on the device. Another waits for it, so that slow ones do not pile up. */
  #running = Promise.resolve();
  #isPaused = matchMedia("(prefers-reduced-motion: reduce)").matches;
  /** Wakes a paused run. */
  #wake = () => {};
  /** It goes on across edits, so that a picture does not jump. */
  #live = { time: [0], size: PICTURE_SIZE, pointer: PICTURE_SIZE.map((side) => side / 2) };

  /** @param {{ onInput: () => void, onMessages: (messages: Message[]) => void }} listeners */
  constructor({ onInput, onMessages }) {
    this.#onMessages = onMessages;
    this.#fields = new RunFields(() => {
      onInput();
      this.#restart(this.#asTyped.checked);
    });
    [this.#canvas.width, this.#canvas.height] = PICTURE_SIZE;
    this.#canvas.onpointermove = (event) => this.#point(event);
    this.#asTyped.onchange = () => this.#asTyped.checked && this.#restart(true);
    this.#run.onclick = () => {
      this.#live.time = [0];
      this.#restart(true);
    };
    this.#pause.onclick = () => {
      this.#isPaused = !this.#isPaused;
      this.#wake();
    };
  }

  /** Forgets the program, and what it has shown. */
  clear() {
    this.#program = undefined;
    this.#live.time = [0];
    this.#canvas.hidden = true;
    this.#fields.show([], {});
    this.#fields.showResults([]);
    this.#stop("");
  }

  /**
   * @param {Output | undefined} wgsl None if the source does not compile.
   * @param {Record<string, string>} inputs
   */
  offer(wgsl, inputs) {
    const contentOf = (/** @type {Output | undefined} */ output) => JSON.stringify([output?.code, output?.reflection]);
    if (wgsl && contentOf(wgsl) === contentOf(this.#program?.wgsl)) return;
    this.#program = wgsl && { wgsl, inputs };
    this.#restart(this.#asTyped.checked);
  }

  /** @param {boolean} shouldRun */
  #restart(shouldRun) {
    if (!this.#program) return this.#stop("There is no WGSL to run");
    const { wgsl, inputs } = this.#program;
    const plan = planOf(wgsl.reflection, inputs);
    this.#fields.show(plan.fields, inputs);
    this.#canvas.hidden = !plan.picture;
    if (!plan.kernels.length && !plan.fragment) return this.#stop("There is no kernel and no fragment stage to run");
    this.#stop(shouldRun ? "Running" : "Changed since the last run");
    if (!shouldRun) return;
    this.#view.classList.remove("stale");
    const generation = this.#generation;
    const isCurrent = () => generation === this.#generation;
    const warning = setTimeout(() => {
      if (isCurrent() && this.#status.textContent === "Running") showStatus(this.#status, "Running for long: is a loop endless?", true);
    }, PATIENCE_MS);
    this.#running = this.#running
      .then(() => this.#play(wgsl, plan, inputs, isCurrent))
      .catch((error) => void (isCurrent() && this.#fail(error)))
      .finally(() => clearTimeout(warning));
  }

  /**
   * @param {Output} wgsl
   * @param {Plan} plan
   * @param {Record<string, string>} inputs
   * @param {() => boolean} isCurrent
   */
  async #play(wgsl, plan, inputs, isCurrent) {
    const device = await getDevice((reason) => this.#lose(reason));
    if (!isCurrent()) return;
    const scene = new Scene(device, wgsl, plan, inputs);
    try {
      await scene.prepare(this.#canvas, this.#live);
      for (let shownAt = -Infinity; isCurrent(); ) {
        const started = performance.now();
        const { results, messages } = await scene.frame(this.#live);
        if (!isCurrent()) return;
        const isPaused = this.#isPaused;
        if (isPaused || started - shownAt > TEXT_INTERVAL_MS) {
          shownAt = started;
          this.#fields.showResults(results);
          this.#onMessages(messages);
        }
        showStatus(this.#status, !scene.isAnimated ? "Done" : isPaused ? "Paused" : "Playing");
        if (!scene.isAnimated) return;
        this.#pause.hidden = false;
        this.#pause.textContent = isPaused ? "Play" : "Pause";
        await new Promise((resolve) => (isPaused ? (this.#wake = () => resolve(0)) : requestAnimationFrame(resolve)));
        if (!isPaused) this.#live.time = [this.#live.time[0] + (performance.now() - started) / 1000];
      }
    } finally {
      scene.destroy();
    }
  }

  /** @param {string} status */
  #stop(status) {
    this.#generation++;
    this.#wake();
    this.#pause.hidden = true;
    this.#run.disabled = !this.#program;
    this.#view.classList.add("stale");
    this.#fields.blame(undefined);
    showStatus(this.#status, status);
    this.#onMessages([]);
  }

  /** @param {unknown} error */
  #fail(error) {
    this.#stop("");
    this.#view.classList.remove("stale");
    this.#canvas.hidden = true;
    this.#fields.showResults([]);
    this.#fields.blame(error instanceof FieldError ? error.label : undefined);
    showStatus(this.#status, "Not run", true);
    this.#onMessages([{ kind: "error", text: messageOf(error) }]);
  }

  /** @param {string} reason */
  #lose(reason) {
    // The shader may be the cause, and a browser bars a page that loses its device too often.
    this.#asTyped.checked = false;
    this.#fail(`the WebGPU device was lost (${reason.trim()}); press Run to ask for a new one`);
  }

  /** @param {PointerEvent} event */
  #point({ offsetX, offsetY }) {
    // The picture is centred in its element, and as large as fits.
    const [box, offset] = [[this.#canvas.clientWidth, this.#canvas.clientHeight], [offsetX, offsetY]];
    const scale = Math.min(...PICTURE_SIZE.map((side, axis) => box[axis] / side));
    this.#live.pointer = PICTURE_SIZE.map((side, axis) => Math.min(Math.max((offset[axis] - box[axis] / 2) / scale + side / 2, 0), side - 1));
    if (this.#isPaused) this.#wake();
  }
}
