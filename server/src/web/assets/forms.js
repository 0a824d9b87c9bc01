// Sends forms without leaving the page, and keeps what is typed in the browser until the server has it.

import { all, around, on, onArrival, one, parse, storagePrefix } from "./dom.js";
import { request } from "./fragments.js";

const DRAFTS = storagePrefix("draft");

/**
 * What a form speaks of: its action, and the fields that say where.
 * @param {HTMLFormElement} form
 */
function draftKey(form) {
  const names = ["reviewer", "reply_to", ...(new FormData(form).has("path") ? ["path", "line", "in_base", "version"] : [])];
  const place = fields(form).filter(([name]) => names.includes(name));
  return DRAFTS + new URLSearchParams([["action", new URL(form.action).pathname.split("/").pop() ?? ""], ...place]);
}

/** @param {HTMLFormElement} form */
function fields(form) {
  return [...new FormData(form)].map(([name, value]) => [name, String(value)]);
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement} place
 */
function send(form, place = form) {
  return request(form.action, place, { method: "POST", body: new URLSearchParams(fields(form)) });
}

/**
 * A form for a new thread, with any draft that it has.
 * @param {Record<string, string>} place
 */
function newThread(place) {
  const thread = one(".thread", parse(one("#new-thread")?.innerHTML ?? ""));
  const form = thread?.querySelector("form");
  if (!thread || !form) return null;
  for (const input of form.querySelectorAll("input")) input.value = place[input.name] ?? input.value;
  restore(thread);
  return thread;
}

/** @param {ParentNode} root */
function restore(root) {
  for (const area of root.querySelectorAll("textarea")) {
    const draft = area.form && localStorage.getItem(draftKey(area.form));
    if (!draft) continue;
    area.value = draft;
    around(area, "details")?.setAttribute("open", "");
  }
}

/**
 * Opens a thread under the row of a line's number.
 * @param {HTMLElement} number
 */
function commentOn(number) {
  const [line, file] = [around(number, ".line"), around(number, ".file")];
  if (!line || !file) return;
  const side = line.matches(".old") ? "old" : "new";
  const [version, in_base] = (file.dataset[side] ?? "").split(" ");
  const thread = newThread({ path: file.dataset.path ?? "", line: number.dataset.line ?? "", version, in_base });
  const form = thread?.querySelector("form");
  if (!thread || !form) return;
  const open = [...document.forms].find((other) => draftKey(other) === draftKey(form));
  if (!open) {
    const threads = Object.assign(document.createElement("div"), { className: `threads ${side}` });
    let last = side === "old" ? line.nextElementSibling : line;
    while (last?.nextElementSibling?.matches(".threads")) last = last.nextElementSibling;
    threads.append(thread);
    last?.after(threads);
  }
  one("textarea", open ?? form)?.focus();
}

/** Unsent comments on lines stand above the diffs, as their lines may be folded, or of an earlier version. */
function showUnsent() {
  for (const key of Object.keys(localStorage).filter((key) => key.startsWith(DRAFTS))) {
    const place = Object.fromEntries(new URLSearchParams(key.slice(DRAFTS.length)));
    const thread = place.path ? newThread(place) : null;
    if (!thread) continue;
    const aside = Object.assign(document.createElement("div"), { className: "aside" });
    const textContent = `Your comment on ${place.path}, line ${place.line} of version ${place.version}`;
    aside.append(Object.assign(document.createElement("p"), { className: "quote", textContent }), thread);
    one(".bar")?.after(aside);
  }
}

/** A page counts as seen once it is in view. If the review has moved on meanwhile, the page says so. */
function reportLook() {
  const [form, bar] = [one("#seen form"), one(".bar")];
  if (document.hidden) document.addEventListener("visibilitychange", reportLook, { once: true });
  else if (form instanceof HTMLFormElement && bar) send(form, bar);
}

on("submit", "form.sent", async (form, event) => {
  event.preventDefault();
  if (!(form instanceof HTMLFormElement)) return;
  const [answer, thread] = [await send(form), around(form, ".thread")];
  if (!answer) return;
  localStorage.removeItem(draftKey(form));
  form.reset();
  if (!thread) return location.reload();
  const reply = one("summary", answer);
  // The answer was given this form's draft on its way in.
  answer.querySelector("form")?.reset();
  one("details", answer)?.removeAttribute("open");
  thread.replaceWith(answer);
  reply?.focus();
});

on("input", "form.sent textarea", (area) => {
  if (!(area instanceof HTMLTextAreaElement) || !area.form) return;
  if (area.value) localStorage.setItem(draftKey(area.form), area.value);
  else localStorage.removeItem(draftKey(area.form));
});

on("click", "[data-discard]", (button) => {
  const [form, reply] = [button.closest("form"), button.closest("details")];
  if (!form) return;
  localStorage.removeItem(draftKey(form));
  form.reset();
  if (reply) reply.open = false;
  else around(form, ".threads, .aside")?.remove();
});

on("click", ".thread summary", (summary) => setTimeout(() => all("textarea", summary.parentNode ?? summary)[0]?.focus()));
on("click", "button.number", commentOn);
onArrival(restore);
showUnsent();
reportLook();
