// The bar at the top, and the alarm under it.

import { aside, fill, h } from "./dom.js";
import { LANGUAGES, language, t } from "./words.js";

export class Bar {
  #alarm = document.getElementById("alarm");

  /** Built anew for each language. */
  constructor(setup, actions) {
    const button = (name, key, label = t(name)) => aside("", { id: name, title: `${t(name)} (${key})`, onclick: () => actions[name]() }, label);
    this.tabs = Object.fromEntries(Object.keys(setup.desks).map((desk) =>
      [desk, aside(".tab", { id: `desk-${desk}`, title: "Alt+Q", onclick: () => actions.tab(desk) })]));
    this.overview = aside(".tab", { id: "overview", title: "Alt+O", onclick: () => actions.overview() }, t("overview"));
    this.position = h("input", {
      id: "position", inputmode: "numeric", autocomplete: "off", tabindex: -1, title: `${t("help.goto")} (Alt+G)`,
      "aria-label": t("help.goto"),
      onfocus: () => this.position.select(),
      onkeydown: (event) => event.key === "Enter" && /^\d{1,9}$/.test(this.position.value) && actions.jump(Number(this.position.value)),
    });
    [this.total, this.meter, this.saved] = [h("span.muted"), h("progress"), h("span", { id: "saved", role: "status" })];
    [this.skip, this.who] = [button("skip", "Alt+S"), button("who", "Alt+W")];
    this.moves = h("nav", {}, button("previous", "Alt+B", "‹"), this.position, this.total, button("next", "Alt+N", "›"),
      this.skip, button("history", "Alt+H"));
    this.desks = h("nav", {}, Object.values(this.tabs), this.overview);
    const other = Object.keys(LANGUAGES).find((one) => one !== language);
    fill(document.getElementById("top"), h("b.brand", {}, "cartella"), this.desks, this.moves, this.saved, this.who,
      button("language", "Alt+L", LANGUAGES[other]), button("help", "F1"), this.meter);
    this.setup = setup;
  }

  show({ who, desk, sheet, standing, outbox, trouble }) {
    this.desks.hidden = this.who.hidden = this.saved.hidden = !who;
    this.moves.hidden = !sheet;
    this.who.textContent = who;
    Object.entries(this.tabs).forEach(([name, tab], at) => {
      const { done = 0, notes = 0 } = standing?.progress[name] ?? {};
      fill(tab, t(`desk.${name}`), h("small", {}, `${done.toLocaleString(language)}/${notes.toLocaleString(language)}`));
      tab.hidden = at > 0 && !notes;
      tab.ariaCurrent = Boolean(sheet) && name === desk;
    });
    this.overview.ariaCurrent = !sheet;
    const { done = 0, notes = 0 } = standing?.progress[desk] ?? {};
    this.meter.value = done / (notes || 1);
    this.total.textContent = t("of", { notes });
    this.skip.hidden = !this.setup.desks[desk]?.may_skip;
    if (sheet && document.activeElement !== this.position) this.position.value = sheet.view.position;
    const state = outbox.failure ? "failed" : outbox.edits.length ? "saving" : standing?.output.behind && !standing.output.problem ? "writing" : "saved";
    this.saved.dataset.state = state;
    this.saved.textContent = t(`saved.${state}`);
    this.#showAlarm(outbox, outbox.failure ?? trouble, standing?.output.problem);
  }

  #showAlarm(outbox, refusal, problem) {
    const cause = refusal && t(`refusal.${refusal.status}`, { why: refusal.message }, t("refusal.other", { why: "{why}" }));
    const lines = [
      refusal && (outbox.failure ? `${t("refusal.unsaved")} ${cause} ${t("refusal.kept")}` : cause),
      outbox.parked > 0 && t("parked"),
      problem && !refusal && t("output.problem", { name: this.setup.output, why: problem }),
    ];
    this.#alarm.classList.toggle("unsaved", Boolean(outbox.failure));
    const text = lines.filter(Boolean).join("\n");
    if (this.#alarm.textContent !== text) this.#alarm.textContent = text;
  }
}
