// The overview: progress, loose ends, the annotators' agreement, and the audit's result.

import { h, table } from "./dom.js";
import { fixed, keyTitle, percent, t } from "./words.js";

export function overview(setup, found, go) {
  const desks = Object.keys(setup.desks).filter((desk, at) => !at || found.progress[desk].notes);
  const finished = Object.values(found.progress).every(({ notes, done, skipped }) => done + skipped === notes);
  return h(".overview", {},
    finished && h("p.big", {}, t("finished")),
    h(".cards", {}, desks.map((desk) => deskCard(desk, found, go))),
    found.audit && auditCard(setup.form, found.audit),
    h(".cards", {}, found.agreement?.map((one) => agreementCard(setup.form, one))),
    h("p.muted", {}, t(found.audit ? "output.table" : "output.gold", { name: setup.output })));
}

function deskCard(desk, found, go) {
  const { notes, done, skipped } = found.progress[desk];
  const finished = done + skipped === notes;
  const ends = found.ends[desk].map((one) => [
    h("button.link", { onclick: () => go(desk, one.position) }, `${t("note")} ${one.position}`),
    t(`status.${one.status}`), one.comment,
  ]);
  return h("section.card", { id: `card-${desk}` },
    h("header", {}, h("h2", {}, t(`desk.${desk}`)),
      notes > 0 && h(finished ? "button" : "button.primary", { onclick: () => go(desk, finished ? 1 : "resume") },
        t(finished ? "browse" : "continue"))),
    h("p.big", {}, t("progress", { done, notes }), skipped > 0 && h("small", {}, ` · ${t("skipped", { skipped })}`)),
    h("p.muted", {}, t(`desk.${desk}.about`)),
    ends.length > 0 && table([t("note"), t("status"), t("key.comment")], ends));
}

function auditCard(form, audit) {
  const rate = ({ value, low, high }) => {
    const range = { low: percent(low), high: percent(high) };
    if (low === high) return [percent(low), h("small", {}, ` ${t("census")}`)];
    return value === null ? t("between", range) : [percent(value), h("small", {}, ` ${t("interval", range)}`)];
  };
  const fields = Object.entries(audit.wrong_by_field).map(([name, count]) =>
    [keyTitle(form, ["corrected", "spans"].includes(name) ? name : `field:${name}`), count]);
  return h("section.card", { id: "error-rate" }, h("h2", {}, t("audit.title")),
    audit.checked < audit.drawn && h("p.notice", {}, t("audit.unfinished", audit)),
    h(".cards", {},
      audit.unflagged_rate && h("", {}, h("p.big", {}, rate(audit.unflagged_rate)), h("p.muted", {}, t("audit.unflagged", audit))),
      audit.table_rate && h("", {}, h("p.big", {}, rate(audit.table_rate)),
        h("p.muted", {}, t("audit.table", audit), audit.flagged_left > 0 && ` ${t("audit.left", audit)}`))),
    fields.length > 0 && table([t("field"), t("audit.errors")], fields));
}

function agreementCard(form, { who, task, notes, headline, score, fields }) {
  const range = { low: fixed(score.low), high: fixed(score.high) };
  const rows = fields.filter((one) => one.filled).map((one) =>
    [keyTitle(form, `field:${one.field}`), one.notes, one.filled, one.differing, fixed(one.kappa), fixed(one.f1)]);
  const headings = [t("field"), t("agreement.notes"), t("agreement.filled"), t("agreement.differing"), "Kappa", "F1"];
  return h("section.card.agreement", {},
    h("h2", {}, `${t("agreement")}: ${t(`task.${task}`)}`, h("small", {}, ` ${who.join(", ")}`)),
    h("p.big", {}, fixed(score.value), h("small", {}, ` ${headline} ${score.value === null ? "" : t("interval", range)}`)),
    h("p.muted", {}, t("agreement.about", { notes })), rows.length > 0 && [table(headings, rows), h("p.muted", {}, t("agreement.kappa"))]);
}
