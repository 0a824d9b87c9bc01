// The keyboard. The browser's focus is the only cursor, so Tab and screen readers go on from wherever a key led.

import { all, around, one } from "./dom.js";

/** @type {Record<string, () => void>} */
const ACTIONS = {
  j: () => move(stops(), 1),
  k: () => move(stops(), -1),
  n: () => move(changes(), 1),
  p: () => move(changes(), -1),
  "]": () => move(all(".file h2"), 1, "start"),
  "[": () => move(all(".file h2"), -1, "start"),
  c: () => around(document.activeElement, "button.number")?.click(),
  v: () => one(".viewed input", around(document.activeElement, ".file") ?? fileInView() ?? document)?.click(),
  s: () => one('[data-layout][aria-pressed="false"]')?.click(),
};

function stops() {
  return all(".item, .change .old .number, .new .number, .gap button:last-of-type");
}

/** The first line of each change, and the gaps that hide some. */
function changes() {
  return all(".change, .diffs .lazy, .unread").flatMap((block) => one(".number, button", block) ?? []);
}

function fileInView() {
  return all(".file").find((file) => file.getBoundingClientRect().bottom > innerHeight / 4);
}

/**
 * Focuses the nearest of some elements in one direction: from the focus if that is in view, or else from the view.
 * @param {HTMLElement[]} elements
 * @param {1 | -1} direction
 * @param {ScrollLogicalPosition} block
 */
function move(elements, direction, block = "nearest") {
  const here = document.activeElement ?? document.body;
  const { top, bottom } = here.getBoundingClientRect();
  const isFromFocus = here.matches("main *") && !around(here, ".files, .bar") && bottom > 0 && top < innerHeight;
  const wanted = direction > 0 ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  const isAhead = (/** @type {HTMLElement} */ element) =>
    isFromFocus ? here.compareDocumentPosition(element) & wanted : direction * element.getBoundingClientRect().top > 0;
  const next = (direction > 0 ? elements : elements.reverse()).find((it) => it.checkVisibility() && isAhead(it));
  if (!next) return;
  if (next.tabIndex < 0) next.tabIndex = -1;
  next.focus({ preventScroll: true });
  (block === "start" ? around(next, ".file") : next)?.scrollIntoView({ block });
}

document.addEventListener("keydown", (event) => {
  const field = around(document.activeElement, "textarea, input:not([type=checkbox])");
  // With AltGr, which many keyboards need for brackets, Ctrl and Alt both count as held.
  const isModified = event.metaKey || event.ctrlKey !== event.altKey && !"[]".includes(event.key);
  if (field) {
    if (event.key === "Enter" && isModified) field.closest("form")?.requestSubmit();
    if (event.key === "Escape") field.blur();
    return;
  }
  if (isModified || one(":popover-open:not(#keys)")) return;
  const target = all("[data-key]").find((element) => element.dataset.key === event.key);
  if (target instanceof HTMLInputElement) target.focus();
  else if (target) target.click();
  else if (Object.hasOwn(ACTIONS, event.key)) ACTIONS[event.key]();
  else return;
  event.preventDefault();
});
