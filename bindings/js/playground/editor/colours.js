// Colours source and generated code by their words alone, a line at a time. One set of words serves every language.

import { make } from "../dom.js";

/** @typedef {{ text: string, kind: string }} Token */

const KEYWORDS = `alias as break case const const_assert continue continuing default diagnostic discard do else enable enum
  external false fn for from if import in inout layout let loop module option out override package precision ref requires
  return struct super switch true uniform var while workgroup_shared`.split(/\s+/);
const TYPES = /^(?:[ibud]?vec[234][fiuh]?|mat[234](?:x[234])?[fh]?|(?:bf|[iuf])(?:8|16|32|64)|bool|u?int|float|void|(?:dyn_)?array|atomic|ptr|storage|texture(?:_\w+|[123]D\w*|Cube\w*)|sampler(?:_comparison|[123]D\w*|Cube\w*)?|Op[A-Z]\w+)$/;
const TOKEN = new RegExp(
  [
    /(?<comment>\/\/.*|^;.*|\/\*.*?(?:\*\/|(?<open>$)))/,
    /(?<string>"(?:[^"\\]|\\.)*"?)/,
    /(?<attribute>@!?%?\w+|^\s*#\w+|(?<=^\s*|[(,{] ?)\[[a-z_]+(?:\([^\]]*)?\]|(?<=^\s*)\.\w+)/,
    /(?<word>%?[\p{L}_][\p{L}\p{N}_]*|%\d+)/u,
    /(?<number>\d[\w.]*)/,
  ].map((pattern) => pattern.source).join("|"),
  "gu",
);
/** A longer line is data, and would be slow to colour. */
const LONGEST_LINE = 2000;

/**
 * @param {string} line
 * @param {boolean} startsInComment
 * @returns {{ tokens: Token[], endsInComment: boolean }}
 */
export function tokenize(line, startsInComment) {
  if (line.length > LONGEST_LINE) return { tokens: [{ text: line, kind: "" }], endsInComment: startsInComment };
  const close = line.indexOf("*/");
  if (startsInComment && close < 0) return { tokens: [{ text: line, kind: "comment" }], endsInComment: true };
  let at = startsInComment ? close + 2 : 0;
  const tokens = [{ text: line.slice(0, at), kind: "comment" }];
  let endsInComment = false;
  TOKEN.lastIndex = at;
  for (let match; (match = TOKEN.exec(line)); ) {
    const kind = kindOf(match[0], match.groups ?? {});
    if (!kind) continue;
    tokens.push({ text: line.slice(at, match.index), kind: "" }, { text: match[0], kind });
    at = TOKEN.lastIndex;
    endsInComment = match.groups?.open !== undefined;
  }
  return { tokens: [...tokens, { text: line.slice(at), kind: "" }].filter((token) => token.text), endsInComment };
}

/** @param {Token} token */
export function nodeOf({ text, kind }) {
  return kind ? make("span", { className: kind }, text) : text;
}

/**
 * @param {string} text
 * @param {Record<string, string | undefined>} groups
 */
function kindOf(text, groups) {
  if (!groups.word) return ["comment", "string", "attribute", "number"].find((kind) => groups[kind]);
  if (KEYWORDS.includes(text)) return "keyword";
  return TYPES.test(text) ? "type" : undefined;
}
