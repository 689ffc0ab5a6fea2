// Start the page, and carry out what the keys and buttons ask, one thing at a time.

import { call, Refusal } from "./api.js";
import { Bar } from "./bar.js";
import { showHelp, showHistory, welcome } from "./dialogs.js";
import { fill } from "./dom.js";
import { Keys } from "./keys.js";
import { Outbox, sameNote } from "./outbox.js";
import { overview } from "./overview.js";
import { Sheet } from "./sheet.js";
import { LANGUAGES, language, speak, t } from "./words.js";

const LOOK_EVERY_MS = 1500;
// Nobody checks a step in less: it is the last confirmation's key or click, come twice.
const TOO_QUICK_MS = 600;
const OVERVIEW_PATIENCE_MS = 120_000;

history.replaceState(null, "", "/");
const main = document.getElementById("main");
const setup = await call("/api/setup");
const desks = Object.keys(setup.desks);
// Of this tab alone, so that a colleague's new tab never starts under another's name.
const place = `cartella:${setup.drafts.id}`;
const remembered = JSON.parse(sessionStorage.getItem(place)) ?? {};
const outbox = new Outbox(heard, () => bar?.show(page));
const page = { who: "", desk: desks[0], sheet: null, standing: null, trouble: null, outbox };
let bar;
// When the caret last came to a step by itself.
let arrived = 0;

function heard(visit, answer) {
  if (visit.who === page.who) page.standing = answer;
  if (answer.state && page.sheet && sameNote(page.sheet.visit, visit)) {
    // What is to be settled changes when an annotator changes a label.
    if (String(answer.state.tasks) === String(page.sheet.tasks)) page.sheet.update(answer.state);
    else present(page.desk, { ...page.sheet.view, state: answer.state });
  }
  page.trouble = null;
  bar?.show(page);
}

async function ask(route, more = {}, patience = undefined) {
  const visit = { who: page.who, desk: page.desk, note: page.sheet?.visit.note ?? "", ...more };
  const answer = await call(`/api/${route}`, visit, patience);
  heard(visit, answer);
  return answer;
}

function show(element, sheet = null) {
  page.sheet = sheet;
  fill(main, element);
  const { who, desk } = page;
  sessionStorage.setItem(place, JSON.stringify({ who, desk, language, position: sheet?.view.position }));
  bar.show(page);
}

function present(desk, view) {
  page.desk = desk;
  const sheet = new Sheet(setup, { desk, who: page.who, note: view.state.note }, view, outbox, actions);
  show(sheet.element, sheet);
  sheet.begin();
  arrived = performance.now();
}

/** Stops, once, whoever mended a confirmed step and would take it for mended. */
function leave() {
  const { sheet } = page;
  const task = sheet?.state.amended.find((one) => sheet.touched.delete(one));
  if (task) {
    sheet.focus(task);
    sheet.warn(task, t("amended"));
    arrived = 0;
  }
  return !task;
}

async function showOverview() {
  main.ariaBusy = true;
  const found = await ask("overview", {}, OVERVIEW_PATIENCE_MS).finally(() => (main.ariaBusy = false));
  const element = overview(setup, found, actions.go);
  show(element);
  element.querySelector("button.primary, button")?.focus();
}

async function go(desk, move, skip = false) {
  if (!leave()) return;
  const { view } = await ask("open", { desk, move, skip });
  if (view) present(desk, view);
  else await showOverview();
}

async function confirm(sheet, task, displacedBefore) {
  // What another tab typed must be seen before it is confirmed away.
  if (sheet.displaced(task).some((key) => !(key in displacedBefore))) return;
  // Having looked at optional spans is not saying that the note has none.
  if (sheet.state.needed.includes(task)) {
    await ask("confirm", { task, shown: sheet.shown(task) });
    if (!sheet.state.done.includes(task)) return sheet.explain(task);
  }
  sheet.task = task;
  arrived = performance.now();
  if (sheet.nextTask) sheet.focus(sheet.nextTask);
  else await go(page.desk, "onward");
}

async function enter(name, desk = desks[0], move = "resume") {
  page.who = (await ask("enter", { who: name })).who;
  if (!setup.people.includes(page.who)) setup.people.push(page.who);
  await go(desk, move);
}

function askName() {
  Object.assign(page, { who: "", standing: null });
  show(welcome(setup.people, (name) => act(() => enter(name))));
  document.getElementById("who-name").focus();
}

async function switchLanguage() {
  if (!leave()) return;
  await speak(Object.keys(LANGUAGES).find((one) => one !== language));
  bar = new Bar(setup, actions);
  if (page.sheet) await go(page.desk, page.sheet.view.position);
  else await (page.who ? showOverview() : askName());
}

let running = false;

/** Nothing moves on while an edit is unsaved. */
async function act(action) {
  if (running) return;
  running = true;
  keys.hold();
  try {
    if (await outbox.flush()) await action();
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    page.trouble = error;
  } finally {
    running = false;
    bar.show(page);
    keys.release(Boolean(page.sheet));
  }
}

const onSheet = (action) => () => page.sheet && action(page.sheet);
const inside = (action) => () => page.who && act(action);
const actions = {
  go: (desk, move) => act(() => go(desk, move)),
  tab: (desk) => (page.sheet && desk === page.desk) || actions.go(desk, "resume"),
  jump: (position) => actions.go(page.desk, position),
  previous: onSheet(() => actions.go(page.desk, "previous")),
  next: onSheet(() => actions.go(page.desk, "next")),
  skip: onSheet(() => setup.desks[page.desk].may_skip && act(() => go(page.desk, "onward", true))),
  confirm(task) {
    const { sheet } = page;
    const displaced = sheet.state.displaced;
    if (sheet.parts[task].finishTyping?.()) return;
    if (!sheet.touched.has(task) && performance.now() - arrived < TOO_QUICK_MS) sheet.warn(task, t("too_quick"));
    else act(() => confirm(sheet, task, displaced));
  },
  reopen: (task) => act(() => ask("confirm", { task, shown: null })),
  history: onSheet((sheet) => act(async () => showHistory(sheet, (await call("/api/history", sheet.visit)).changes))),
  overview: inside(async () => leave() && showOverview()),
  desk: inside(() => go(desks[(desks.indexOf(page.desk) + 1) % desks.length], "resume")),
  who: inside(async () => leave() && askName()),
  language: () => act(switchLanguage),
  help: () => showHelp(setup.form),
};

const keys = new Keys(onSheet((sheet) => actions.confirm(sheet.task)), actions.help, {
  KeyA: onSheet((sheet) => sheet.takeNext()),
  KeyB: actions.previous,
  KeyC: onSheet((sheet) => sheet.focus("correction")),
  KeyG: inside(async () => {
    if (!page.sheet) await go(page.desk, 1);
    bar.position.focus();
  }),
  KeyH: actions.history,
  KeyK: onSheet((sheet) => sheet.comment.focus()),
  KeyL: actions.language,
  KeyM: onSheet((sheet) => sheet.focus("ner")),
  KeyN: actions.next,
  KeyO: actions.overview,
  KeyQ: actions.desk,
  KeyS: actions.skip,
  KeyU: onSheet((sheet) => actions.reopen(sheet.task)),
  KeyV: onSheet((sheet) => sheet.focus("extraction")),
  KeyW: actions.who,
});

window.addEventListener("beforeunload", (event) => outbox.failure && event.preventDefault());

/** Finds a server that went away or came back, and what another tab has typed. */
async function look() {
  if (running || (document.hidden && !outbox.edits.length)) return;
  await outbox.inherit();
  if (!((await outbox.flush()) && page.who)) return;
  await ask("look").catch((error) => {
    if (!(error instanceof Refusal)) throw error;
    page.trouble = error;
    bar.show(page);
  });
}

await speak(remembered.language ?? setup.language);
bar = new Bar(setup, actions);
await outbox.open(setup.drafts);
askName();
if (remembered.who) {
  const desk = desks.includes(remembered.desk) ? remembered.desk : desks[0];
  await act(() => enter(remembered.who, desk, remembered.position));
}
window.addEventListener("focus", look);
while (true) {
  await look().catch(reportError);
  await new Promise((resolve) => setTimeout(resolve, LOOK_EVERY_MS));
}
