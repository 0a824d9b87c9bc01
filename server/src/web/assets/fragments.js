// Fetches parts of a page: folded lines, diffs that come into view, and checks that are still running.

import { all, around, on, onArrival, one, parse } from "./dom.js";

const POLL_MS = 1000;

/**
 * The server's answer. A failure is shown at the end of `place`, and gives nothing.
 * @param {string} address
 * @param {HTMLElement} place
 * @param {RequestInit} options
 */
export async function request(address, place, options = {}) {
  if (place.ariaBusy) return null;
  place.ariaBusy = "true";
  let refusal;
  try {
    const response = await fetch(address, { ...options, headers: { "Argot-Fragment": "1" } });
    const answer = parse(await response.text());
    one(".refusal", place)?.remove();
    if (response.ok) return answer;
    refusal = one(".refusal", answer) ?? notice(`The answer was ${response.status}; try again.`);
  } catch {
    one(".refusal", place)?.remove();
    refusal = notice("The server cannot be reached; try again.");
  } finally {
    place.ariaBusy = null;
  }
  place.append(refusal);
  return null;
}

/** @param {string} text */
function notice(text) {
  return Object.assign(document.createElement("div"), { className: "notice bad refusal", role: "alert", textContent: text });
}

/**
 * Puts in place of a gap what its button names.
 * @param {HTMLElement} button
 */
export async function fill(button) {
  const gap = around(button, ".gap");
  const rows = gap && (await request(button.dataset.load ?? "", gap));
  if (!rows) return;
  const [sizes, first] = [one(".sizes", rows), one(".change .number, .new .number, [data-load]", rows)];
  const [file, hadFocus] = [around(gap, ".file"), gap.contains(document.activeElement)];
  if (sizes && file) one(".viewed", file)?.before(sizes);
  gap.replaceWith(rows);
  if (hadFocus) first?.focus({ preventScroll: true });
}

/**
 * A card is replaced only when it has changed, and a server that fails is asked less and less often.
 * @param {HTMLElement} card
 */
async function poll(card, waitMs = POLL_MS) {
  if (!card.isConnected) return;
  const fresh = document.hidden ? undefined : await request(card.dataset.poll ?? "", card);
  if (fresh && !card.isEqualNode(fresh.firstElementChild)) return card.replaceWith(fresh);
  const nextMs = fresh === null ? 2 * waitMs : POLL_MS;
  setTimeout(poll, nextMs, card, nextMs);
}

const comingIntoView = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      if (!isIntersecting || !(target instanceof HTMLElement)) continue;
      comingIntoView.unobserve(target);
      fill(target);
    }
  },
  { rootMargin: "0px 0px 1200px" },
);

on("click", "[data-load]", fill);
onArrival((root) => {
  for (const button of all(".lazy [data-load]", root)) comingIntoView.observe(button);
  for (const card of all("[data-poll]", root)) setTimeout(poll, POLL_MS, card);
});
