// The page's words, and the form's, in the chosen language.

import { call } from "./api.js";

export const LANGUAGES = { it: "Italiano", en: "English" };
export let language = "en";
let words = {};

export async function speak(wanted) {
  const known = wanted in LANGUAGES ? wanted : "en";
  words = await call(`/static/words/${known}.json`);
  document.documentElement.lang = language = known;
}

/** `otherwise` is for what a domain names itself, such as a flag. */
export function t(name, values = {}, otherwise = name) {
  return (words[name] ?? otherwise).replace(/\{(\w+)\}/g, (_, key) =>
    typeof values[key] === "number" ? values[key].toLocaleString(language) : values[key]);
}

export const fieldsOf = (form) => form.groups.flatMap((group) => group.fields);
export const titleOf = (field) => field.title[language] ?? field.name.replaceAll("_", " ");

export function keyTitle(form, key) {
  const field = fieldsOf(form).find((one) => one.key === key);
  return field ? titleOf(field) : t(`key.${key}`);
}

/** With the language's decimal mark: in Italian, 3.300 kg would read as three tonnes. */
const decimal = (text) => (language === "it" ? String(text).replace(".", ",") : String(text));

export const fixed = (number) => (number === null ? "–" : decimal(number.toFixed(3)));
export const percent = (share) => `${decimal((100 * share).toFixed(1))}%`;

/** A tidy value, as a person reads it. Any other, such as a model may give, stays as it is. */
export function spoken(form, field, value) {
  if (!value) return t("entry.empty");
  if (value === "?") return t("entry.unreadable");
  if (field.widget === "yes_no") {
    return value === form.no ? t("entry.denied") : value.replace(form.yes, t("yes"));
  }
  if (field.widget === "date" && /^\d\d\/\d\d\/\d{4}$/.test(value)) {
    const [day, month, year] = value.split("/").map(Number);
    return new Date(year, month - 1, day).toLocaleDateString(language, { dateStyle: "medium" });
  }
  const number = field.widget === "number" && /^-?\d+(\.\d+)?$/.test(value);
  return number ? `${decimal(value)} ${field.unit}`.trim() : value;
}

/** What to type for yes and no: the page's own words, where the codebook reads them. */
export const answers = (form) => Object.fromEntries(
  Object.entries(form.answers).map(([one, read]) => [one, read.includes(t(one)) ? t(one) : read[0]]));

export function expected(form, field) {
  if (field.values.length) return t("expect.values", { values: field.values.join(", ") });
  const [low, high] = (field.range ?? []).map(decimal);
  const bounds = field.range ? ` ${t("expect.range", { low, high })} ${field.unit}`.trimEnd() : "";
  return t(`expect.${field.expectation}`, answers(form)) + bounds;
}
