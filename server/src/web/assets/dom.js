// Typed ways to find elements, and to listen for those that come later.

/**
 * @param {string} selector
 * @param {ParentNode} root
 * @returns {HTMLElement[]}
 */
export function all(selector, root = document) {
  return [...root.querySelectorAll(selector)].filter((element) => element instanceof HTMLElement);
}

/**
 * @param {string} selector
 * @param {ParentNode} root
 * @returns {HTMLElement | null}
 */
export function one(selector, root = document) {
  return root.querySelector(selector);
}

/**
 * @param {Element | null} element
 * @param {string} selector
 * @returns {HTMLElement | null}
 */
export function around(element, selector) {
  return element?.closest(selector) ?? null;
}

/**
 * Calls `act` with the element that matches the selector, for each such event on or inside one.
 * @param {string} type
 * @param {string} selector
 * @param {(element: HTMLElement, event: Event) => void} act
 */
export function on(type, selector, act) {
  const listener = (/** @type {Event} */ event) => {
    const element = event.target instanceof Element && around(event.target, selector);
    if (element) act(element, event);
  };
  // In the capturing phase, as `toggle` does not bubble.
  document.addEventListener(type, listener, true);
}

/** @type {((root: ParentNode) => void)[]} */
const preparations = [];

/**
 * Calls `prepare` with the page, and later with each fragment that is about to join it.
 * @param {(root: ParentNode) => void} prepare
 */
export function onArrival(prepare) {
  preparations.push(prepare);
  prepare(document);
}

/**
 * Only for markup from the server, which has escaped it.
 * @param {string} markup
 */
export function parse(markup) {
  const fragment = document.createRange().createContextualFragment(markup);
  for (const prepare of preparations) prepare(fragment);
  return fragment;
}

/**
 * The start of the keys under which this user's notes on this review or revision are stored.
 * @param {string} kind
 */
export function storagePrefix(kind) {
  return `${kind} ${document.body.dataset.user} ${location.pathname.split("/", 3).join("/")} `;
}
