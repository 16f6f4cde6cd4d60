// Orders functions so that each shares as much code as it can with those just before it.

import { bodyOf } from "./module.mjs";

/** @import { Func, Renumber } from "./module.mjs" */

/** Functions are compared by their phrases: strings of so many bytes. */
const PHRASE_BYTES = 7;
/** A phrase that more functions have is everywhere anyway. */
const MOST_HOLDERS = 1000;
/** How far back the code counts as just before, and what a phrase there is worth. A near match takes fewer bits. */
const WINDOWS = [{ bytes: 32_768, worth: 1 }, { bytes: 2_000, worth: 0.3 }];
/** Powers of a phrase's count of holders and of a body's count of phrases, which divide a score. Found by trial. */
const RARITY_POWER = 0.3;
const LENGTH_POWER = 0.9;
/** So many bits of a phrase's hash choose its counter. */
const COUNT_BITS = 25;
/** The indices below 128 take one byte. */
const SHORT_INDICES = 125;

/**
 * @param {Func[]} functions
 * @param {Renumber} twinOf The one among them that stands for a callee.
 */
export function orderByLikeness(functions, twinOf) {
  const calls = new Map();
  for (const callee of functions.flatMap((func) => func.callees.map(twinOf))) calls.set(callee, (calls.get(callee) ?? 0) + 1);
  const byCalls = functions.toSorted((a, b) => (calls.get(b.index) ?? 0) - (calls.get(a.index) ?? 0));
  const rest = byCalls.slice(SHORT_INDICES);
  const order = chain(rest.map((func) => bodyOf(func, twinOf)));
  return [...byCalls.slice(0, SHORT_INDICES), ...order.map((place) => rest[place])];
}

/**
 * Takes next, each time, the body that has the largest share of its phrases in the windows. Rare phrases count more.
 * @param {Buffer[]} bodies
 */
function chain(bodies) {
  const phrasesOf = indexPhrases(bodies);
  const scores = new Float64Array(bodies.length);
  const weights = Float64Array.from(phrasesOf, (phrases) => (phrases.length + 4) ** -LENGTH_POWER);
  /** @type {(body: number, window: number, step: 1 | -1) => void} Lets a body enter a window, or leave it. */
  const count = (body, window, step) => {
    for (const { holders, inWindows } of phrasesOf[body]) {
      const wasThere = inWindows[window] > 0;
      inWindows[window] += step;
      if (holders.length > MOST_HOLDERS || wasThere === inWindows[window] > 0) continue;
      const gain = (step * WINDOWS[window].worth) / holders.length ** RARITY_POWER;
      for (const holder of holders) scores[holder] += gain * weights[holder];
    }
  };

  /** @type {number[]} */
  const order = [];
  const contents = WINDOWS.map(() => ({ oldest: 0, bytes: 0 }));
  while (order.length < bodies.length) {
    let best = 0;
    for (let body = 1; body < scores.length; body++) if (scores[body] > scores[best]) best = body;
    order.push(best);
    scores[best] = -Infinity;
    for (const [window, held] of contents.entries()) {
      count(best, window, 1);
      held.bytes += bodies[best].length;
      while (held.bytes > WINDOWS[window].bytes && held.oldest < order.length - 1) {
        const oldest = order[held.oldest++];
        count(oldest, window, -1);
        held.bytes -= bodies[oldest].length;
      }
    }
  }
  return order;
}

/**
 * For each body, the phrases that it shares with another.
 * @param {Buffer[]} bodies
 */
function indexPhrases(bodies) {
  // Most phrases occur once. A rough count spares them their entries, which would take most of a gigabyte.
  const counts = new Uint8ClampedArray(2 ** COUNT_BITS);
  const slotOf = (/** @type {number} */ hash) => hash >>> (32 - COUNT_BITS);
  for (const body of bodies) for (const hash of hashesOf(body)) counts[slotOf(hash)]++;

  /** @type {Map<number, { holders: number[], inWindows: number[] }>} */
  const all = new Map();
  const phrasesOf = bodies.map((body, place) =>
    [...hashesOf(body)].filter((hash) => counts[slotOf(hash)] > 1).map((hash) => {
      const phrase = all.get(hash) ?? { holders: [], inWindows: WINDOWS.map(() => 0) };
      all.set(hash, phrase);
      phrase.holders.push(place);
      return phrase;
    }));
  return phrasesOf.map((phrases) => phrases.filter((phrase) => phrase.holders.length > 1));
}

/** @param {Buffer} body */
function hashesOf(body) {
  /** @type {Set<number>} */
  const hashes = new Set();
  for (let start = 0; start + PHRASE_BYTES <= body.length; start++) {
    let hash = 0;
    for (let at = start; at < start + PHRASE_BYTES; at++) hash = Math.imul(hash + body[at], 0x9e3779b1) ^ (hash >>> 15);
    hashes.add(hash);
  }
  return hashes;
}
