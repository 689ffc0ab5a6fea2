// The form of a codebook's fields, with how each was read.

import { aside, fill, h } from "./dom.js";
import { showOffers } from "./offers.js";
import { expected, fieldsOf, language, spoken, t, titleOf } from "./words.js";

export class Form {
  #rows = new Map();

  constructor(sheet) {
    this.sheet = sheet;
    this.form = sheet.form;
    this.keys = fieldsOf(this.form).filter((one) => one.type !== "joined").map((one) => one.key);
    this.guide = h("p.guide", {}, t("guide"));
    const groups = this.form.groups.map((group) => h("fieldset", {},
      h("legend", {}, group.title[language] ?? t(`whose.${group.whose}`, { name: group.whose }, "{name}")),
      group.fields.map((field) => this.#row(field))));
    this.element = h(".body", {}, h(".scroll", {}, h(".groups", {}, groups)), this.guide);
  }

  #row(field) {
    const { key } = field;
    const { sheet, form } = this;
    const id = `field-${field.name}`;
    const reading = h("output", { for: id });
    const offers = h(".offers");
    const toggle = (label, value, title) => aside(".small", {
      title, "aria-label": `${titleOf(field)}: ${title}`,
      onclick: () => sheet.take(key, { value: sheet.typed[key] === value ? "" : value }),
    }, label);
    const input = h("input", {
      id, autocomplete: "off", maxlength: field.type === "text" ? sheet.longest : 500,
      list: field.values.length > 0 && `${id}-values`, disabled: field.type === "joined",
      oninput: () => sheet.edit(key, input.value),
      onfocus: () => this.#focused(field, input),
      onkeydown: (event) => this.#onKey(event, field),
    });
    const element = h(`.field.${field.type}`, {},
      h("label", { for: id, title: field.description }, titleOf(field)),
      h("span.entry", {}, input, field.unit && h("small.unit", {}, field.unit),
        field.type === "condition" && [toggle(t("yes"), form.yes, t("yes")), toggle(t("no"), form.no, t("entry.denied"))]),
      field.type !== "joined" && toggle("?", "?", t("entry.unreadable")), reading,
      input.hasAttribute("list") && h("datalist", { id: `${id}-values` }, field.values.map((value) => h("option", { value }))),
      offers);
    this.#rows.set(key, { field, element, input, reading, offers });
    return element;
  }

  show() {
    const { typed, state, view } = this.sheet;
    for (const [key, { field, element, input, reading, offers }] of this.#rows) {
      const entry = state.entries[key];
      const stated = ["invalid", "undecided"].includes(entry.state);
      const said = stated ? t(`entry.${entry.state}`) : spoken(this.form, field, entry.value);
      if (input.value !== (typed[key] ?? "")) input.value = typed[key] ?? "";
      element.dataset.state = field.type === "joined" && stated ? "empty" : entry.state;
      element.classList.toggle("flagged", Boolean(view.flags?.some((one) => one.key === key)));
      input.ariaInvalid = entry.state === "invalid";
      const repeats = (field.type === "text" && entry.state === "value") || (field.type === "joined" && stated);
      reading.textContent = reading.title = repeats ? "" : said;
      showOffers(offers, this.sheet, key, (value) => spoken(this.form, field, value));
    }
  }

  /** With no key, the first field that needs a look. */
  focus(key) {
    const flagged = this.sheet.view.flags?.map((one) => one.key).find((one) => this.keys.includes(one));
    const { input } = this.#rows.get(key ?? this.#undecided()[0] ?? flagged ?? this.keys[0]);
    input.focus();
    input.select();
  }

  #undecided() {
    return this.keys.filter((key) => this.sheet.typed[key] === null);
  }

  #focused(field, input) {
    input.select();
    fill(this.guide, h("b", {}, field.description), field.type !== "text" && ` · ${expected(field)}`, ` · ${t("guide")}`);
    this.sheet.focused(field.key);
  }

  #onKey(event, field) {
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    // A list of values has the arrows for itself.
    const arrows = field.values.length ? {} : { ArrowDown: 1, ArrowUp: -1 };
    const step = { Enter: event.shiftKey ? -1 : 1, ...arrows }[event.key];
    if (!step) return;
    event.preventDefault();
    const open = event.key === "Enter" && step > 0 && this.#undecided().find((key) => key !== field.key);
    this.focus(open || this.keys.at((this.keys.indexOf(field.key) + step) % this.keys.length));
  }
}
