// Turn keys into actions, and hold those that come while an action is on its way.

import { dialogIsOpen } from "./dom.js";

const confirms = (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey);
const types = (event) => [...event.key].length === 1 && (event.getModifierState("AltGraph") || !(event.ctrlKey || event.metaKey));

export class Keys {
  #held = null;

  /** `withAlt` goes by the key's place, since Alt changes the letter on a Mac. */
  constructor(confirm, help, withAlt) {
    document.addEventListener("keydown", (event) => {
      if (dialogIsOpen()) return;
      if (this.#held && (confirms(event) || types(event) || ["Enter", "Tab", "Backspace"].includes(event.key))) {
        event.preventDefault();
        event.stopPropagation();
        if (!event.repeat) this.#held.push(event);
        return;
      }
      const action = (confirms(event) && confirm) || (event.key === "F1" && help)
        || (event.altKey && !event.ctrlKey && !event.metaKey && withAlt[event.code]);
      if (!action) return;
      event.preventDefault();
      // A key that is held down must not confirm note after note unread.
      if (!event.repeat) action();
    }, { capture: true });
  }

  /** A quick typist's next keys are meant for where the caret is about to go. */
  hold() {
    this.#held = [];
  }

  /** Without `replay` they are dropped, there being nowhere to type. */
  release(replay) {
    const held = this.#held;
    this.#held = null;
    for (const event of replay ? held : []) {
      const { code, altKey, ctrlKey, metaKey, shiftKey } = event;
      const key = event.key === "Tab" && document.activeElement.matches(".field input") ? "Enter" : event.key;
      const again = new KeyboardEvent("keydown", { key, code, altKey, ctrlKey, metaKey, shiftKey, bubbles: true, cancelable: true });
      if (!document.activeElement.dispatchEvent(again)) continue;
      if (key === "Backspace") document.execCommand("delete");
      else if (types(event)) document.execCommand("insertText", false, key);
    }
  }
}
