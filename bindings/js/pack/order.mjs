// Orders functions so that each shares as much code as it can with those just before it.

import { bodyOf } from "./module.mjs";

/** @import { Func, Renumber } from "./module.mjs" */

/** Functions are compared by their phrases: strings of so many bytes. */
const PHRASE_BYTES = 7;
/** A phrase that more functions have is everywhere anyway. */
const MOST_HOLDERS = 400;
/** How far back the code counts as just before. */
const WINDOW_BYTES = 20_000;
/** The indices below 128 take one byte. */
const SHORT_INDICES = 120;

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
 * Takes next, each time, the body that has the largest share of its phrases in the window. Rare phrases count more.
 * @param {Buffer[]} bodies
 */
function chain(bodies) {
  const phrasesOf = indexPhrases(bodies);
  const scores = new Float64Array(bodies.length);
  const weights = Float64Array.from(phrasesOf, (phrases) => 1 / (phrases.length + 4));
  /** @type {(body: number, step: 1 | -1) => void} Lets a body enter the window, or leave it. */
  const count = (body, step) => {
    for (const phrase of phrasesOf[body]) {
      const wasThere = phrase.inWindow > 0;
      phrase.inWindow += step;
      if (phrase.holders.length > MOST_HOLDERS || wasThere === phrase.inWindow > 0) continue;
      const gain = step / Math.sqrt(phrase.holders.length);
      for (const holder of phrase.holders) scores[holder] += gain * weights[holder];
    }
  };

  const order = [];
  for (let oldest = 0, bytes = 0; order.length < bodies.length; ) {
    let best = 0;
    for (let body = 1; body < scores.length; body++) if (scores[body] > scores[best]) best = body;
    order.push(best);
    scores[best] = -Infinity;
    count(best, 1);
    for (bytes += bodies[best].length; bytes > WINDOW_BYTES && oldest < order.length - 1; oldest++) {
      count(order[oldest], -1);
      bytes -= bodies[order[oldest]].length;
    }
  }
  return order;
}

/**
 * For each body, a quarter of its phrases, chosen by their hashes.
 * @param {Buffer[]} bodies
 */
function indexPhrases(bodies) {
  /** @type {Map<number, { holders: number[], inWindow: number }>} */
  const all = new Map();
  return bodies.map((body, place) => {
    const own = [];
    for (let start = 0; start + PHRASE_BYTES <= body.length; start++) {
      let hash = 0;
      for (let at = start; at < start + PHRASE_BYTES; at++) hash = Math.imul(hash + body[at], 0x9e3779b1) ^ (hash >>> 15);
      if (hash >>> 30) continue;
      const phrase = all.get(hash) ?? { holders: [], inWindow: 0 };
      if (phrase.holders.at(-1) === place) continue;
      all.set(hash, phrase);
      phrase.holders.push(place);
      own.push(phrase);
    }
    return own;
  });
}
