// Mark spans in the note, by keys or by mouse, a whole word or number at a time.

import { aside, fill, h } from "./dom.js";
import { showOffers } from "./offers.js";
import { keyTitle, t } from "./words.js";

const KEY = "spans";
// Finer than a word, since notes fuse them: `peso3180` is two.
const TOKEN = /[\p{L}\p{M}]+|\p{N}+(?:[.,]\p{N}+)?|\S/gu;
const plain = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

function tokensOf(text) {
  let [units, points] = [0, 0];
  return [...text.matchAll(TOKEN)].map(({ 0: word, index }) => {
    const start = points + [...text.slice(units, index)].length;
    [units, points] = [index + word.length, start + [...word].length];
    return { start, end: points };
  });
}

export class Spans {
  keys = [KEY];
  #anchor = 0;
  #caret = 0;
  /** Letters given up at the selection's two ends, for a value that is part of a word. */
  #trim = [0, 0];

  constructor(sheet) {
    this.sheet = sheet;
    this.letters = [...sheet.view.text];
    this.tokens = tokensOf(sheet.view.text);
    this.labels = sheet.form.spans.map((one) => {
      const name = one.key ? keyTitle(sheet.form, one.key) : one.label;
      return { label: one.label, title: one.denied ? `${name}: ${t("entry.denied")}` : name };
    });
    this.text = h(".note.marking", {
      id: KEY, tabindex: 0, role: "application", "aria-label": t("task.ner"),
      onfocus: () => sheet.focused(KEY),
      onkeydown: (event) => this.#onKey(event),
      onmousedown: (event) => this.#drag(event, !event.shiftKey),
      onmousemove: (event) => event.buttons === 1 && this.#drag(event, false),
    });
    this.filter = h("input", {
      id: "label", autocomplete: "off", placeholder: t("spans.label"), "aria-label": t("spans.label"),
      oninput: () => this.#showLabels(0),
      onfocus: () => sheet.focused(KEY),
      onkeydown: (event) => this.#onLabelKey(event),
    });
    [this.offers, this.choices] = [h(".offers.stacked"), h(".labels")];
    this.element = h(".body", {}, h(".scroll", {}, this.offers, this.text), this.filter, this.choices,
      h("p.guide", {}, t("spans.guide")));
    this.#showLabels(0);
  }

  get #spans() {
    return JSON.parse(this.sheet.typed[KEY] || "[]");
  }

  get #selection() {
    const [first, last] = [this.#anchor, this.#caret].sort((one, other) => one - other);
    return [this.tokens[first].start + this.#trim[0], this.tokens[last].end - this.#trim[1]];
  }

  #title(label) {
    return this.labels.find((one) => one.label === label)?.title ?? label;
  }

  show() {
    const [spans, selection] = [this.#spans, this.#selection];
    const edges = [0, this.letters.length, ...selection, ...spans.flatMap(([start, end]) => [start, end])];
    const cuts = [...new Set([...edges, ...this.tokens.flatMap((one) => [one.start, one.end])])];
    cuts.sort((one, other) => one - other);
    let next = 0;
    fill(this.text, cuts.slice(1).map((end, at) => {
      const start = cuts[at];
      while (spans[next]?.[1] <= start) next += 1;
      const span = spans[next]?.[0] <= start && spans[next];
      const kinds = (span ? ".marked" : "") + (selection[0] <= start && end <= selection[1] ? ".selected" : "");
      const label = span && span[1] === end && this.#title(span[2]);
      return h(`span${kinds}`, { "data-at": start, "data-label": label }, this.letters.slice(start, end).join(""));
    }));
    showOffers(this.offers, this.sheet, KEY, ({ value }, all) => this.listed(value, all.map((one) => one.value)));
  }

  /** In words. Those that one of the `rivals` lacks stand out. */
  listed(value, rivals = []) {
    const others = rivals.map((one) => JSON.parse(one || "[]").map(String));
    const spans = JSON.parse(value || "[]").map((span) =>
      h(others.every((one) => one.includes(String(span))) ? "span" : "mark.doubt", {},
        `${this.letters.slice(span[0], span[1]).join("")} → ${this.#title(span[2])}`));
    return spans.length ? spans.map((one, at) => [at > 0 && " · ", one]) : t("spans.none");
  }

  focus() {
    this.text.focus();
  }

  #select(caret, restart) {
    this.#caret = Math.max(0, Math.min(caret, this.tokens.length - 1));
    if (restart) this.#anchor = this.#caret;
    this.#trim = [0, 0];
    this.show();
    this.text.querySelector(`[data-at="${this.tokens[this.#caret].start}"]`)?.scrollIntoView({ block: "nearest" });
  }

  #tokenAt(element) {
    return this.tokens.findLastIndex((one) => one.start <= Number(element.dataset.at));
  }

  #drag(event, restart) {
    event.preventDefault();
    this.text.focus();
    if (!event.target.dataset.at) return;
    let at = this.#tokenAt(event.target);
    if (restart) return this.#select(at, true);
    // One pixel past a word is the comma after it.
    const stop = (one) => /[.,;:]/.test(this.letters[this.tokens[one].start]);
    const step = Math.sign(at - this.#anchor);
    if (step && stop(this.#anchor)) this.#anchor += step;
    if (at !== this.#anchor && stop(at)) at -= step;
    if (at !== this.#caret) this.#select(at, false);
  }

  /** The token nearest to the caret on the line above or below. */
  #onLine(step) {
    const box = (at) => this.text.querySelector(`[data-at="${this.tokens[at].start}"]`).getBoundingClientRect();
    const here = box(this.#caret);
    let at = this.#caret;
    while (this.tokens[at + step] && Math.abs(box(at).top - here.top) < 5) at += step;
    const line = box(at).top;
    while (this.tokens[at + step] && box(at + step).top === line && step * (here.left - box(at + step).left) >= 0) at += step;
    return at;
  }

  #onKey(event) {
    if (event.metaKey || event.altKey || (event.ctrlKey && !event.key.startsWith("Arrow"))) return;
    const moves = {
      ArrowLeft: () => this.#caret - 1, ArrowRight: () => this.#caret + 1, Home: () => 0, End: () => Infinity,
      ArrowUp: () => this.#onLine(-1), ArrowDown: () => this.#onLine(1),
    };
    const [start, end] = this.#selection;
    if (event.key in moves) {
      this.#select(moves[event.key](), !event.shiftKey);
    } else if (event.key === "<" || event.key === ">") {
      if (end - start > 1) this.#trim[event.key === ">" ? 0 : 1] += 1;
      this.show();
    } else if (event.key === "Delete" || event.key === "Backspace") {
      this.#mark(null);
    } else {
      // A letter goes on into the label's box.
      if (event.key === "Enter" || /^\p{L}$/u.test(event.key)) this.filter.focus();
      if (event.key !== "Enter") return;
    }
    event.preventDefault();
  }

  #showLabels(chosen) {
    const typed = plain(this.filter.value.trim());
    const rank = (one) => {
      const names = [one.label, one.title].map(plain);
      const tests = [(name) => name === typed, (name) => name.startsWith(typed), (name) => name.includes(typed)];
      return tests.findIndex((test) => names.some(test));
    };
    this.matching = this.labels.filter((one) => rank(one) >= 0).sort((one, other) => rank(one) - rank(other));
    this.chosen = (chosen + this.matching.length) % (this.matching.length || 1);
    fill(this.choices, this.matching.map((one, at) => aside(".small", {
      "aria-pressed": String(at === this.chosen && Boolean(typed || chosen)), onclick: () => this.#mark(one.label),
    }, one.title)), aside(".small.remove", { onclick: () => this.#mark(null) }, t("spans.remove")));
  }

  #onLabelKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) this.#showLabels(this.chosen + step);
    else if (event.key === "Escape") this.#leaveLabels();
    else if (event.key !== "Enter") return;
    else this.finishTyping();
    event.preventDefault();
  }

  /** Whether a label was on its way. Confirming must not pass over it. */
  finishTyping() {
    const chosen = this.choices.querySelector("[aria-pressed=true]");
    const begun = Boolean(chosen || this.filter.value.trim());
    if (chosen) this.#mark(this.matching[this.chosen].label);
    else if (begun) this.filter.select();
    return begun;
  }

  #leaveLabels() {
    this.filter.value = "";
    this.#showLabels(0);
    this.text.focus();
  }

  /** A word has one label, so whatever the selection touches gives way. */
  #mark(label) {
    const [start, end] = this.#selection;
    const kept = this.#spans.filter((one) => one[1] <= start || end <= one[0]);
    const spans = [...kept, ...(label ? [[start, end, label]] : [])].sort((one, other) => one[0] - other[0]);
    this.sheet.edit(KEY, JSON.stringify(spans));
    this.#leaveLabels();
    this.#select(Math.max(this.#anchor, this.#caret) + Boolean(label && !this.#trim[1]), true);
  }
}
