// The values that one click or key takes into the form: suggestions, colleagues', another tab's.

import { aside, fill, h } from "./dom.js";
import { t } from "./words.js";

/** `show` turns an offer, among all of them, into what its button says. */
export function showOffers(element, sheet, key, show) {
  const offers = sheet.offers(key);
  if (!offers.length && !element.firstChild) return;
  fill(element, offers.map((one) => {
    const kind = one.displaced ? ".offer.displaced" : ".offer";
    const pressed = String(one.value === sheet.typed[key]);
    const source = one.displaced ? t("displaced") : t(`flag.${one.origin}`, { name: one.origin }, "{name}");
    return aside(kind, { "aria-pressed": pressed, title: "Alt+A", onclick: () => sheet.take(key, one) },
      h("small", {}, source), h("span", {}, show(one, offers)));
  }), offers.length > 0 && h("kbd", {}, t("keys.take")));
}
