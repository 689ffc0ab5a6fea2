// Show a note with stretches marked. Offsets are code points, as everywhere in cartella.

import { fill, h } from "./dom.js";

/** A mark is `{start, end, kind}`. They may overlap. */
function markedText(text, marks) {
  const letters = [...text];
  const cuts = [...new Set([0, letters.length, ...marks.flatMap((one) => [one.start, one.end])])];
  cuts.sort((one, other) => one - other);
  return cuts.slice(1).map((end, at) => {
    const start = cuts[at];
    const piece = letters.slice(start, end).join("");
    const over = marks.filter((one) => one.start <= start && end <= one.end);
    const title = [...new Set(over.map((one) => one.title).filter(Boolean))].join(", ");
    return over.length ? h(`mark.${over.map((one) => one.kind).join(".")}`, { title }, piece) : piece;
  });
}

export function showNote(element, text, marks) {
  fill(element, markedText(text, marks));
  element.querySelector(".lit")?.scrollIntoView({ block: "nearest" });
}

/** The words of `text` that `other` lacks, counting repeats. */
export function wordsNotIn(text, other) {
  const words = (one) => [...one.matchAll(/[+-]?[\p{L}\p{M}\p{N}]+(?:[.,]\p{N}+)*/gu)];
  const left = new Map();
  for (const [word] of words(other.toLowerCase())) left.set(word, (left.get(word) ?? 0) + 1);
  const pieces = [];
  let from = 0;
  for (const { 0: word, index } of words(text)) {
    const count = left.get(word.toLowerCase());
    if (count) {
      left.set(word.toLowerCase(), count - 1);
    } else {
      pieces.push(text.slice(from, index), h("mark.doubt", {}, word));
      from = index + word.length;
    }
  }
  return [...pieces, text.slice(from)];
}
