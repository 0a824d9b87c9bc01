// The files of a change: their filter, which have been viewed, and the layout of their diffs.

import { all, around, on, one, storagePrefix } from "./dom.js";

const VIEWED = storagePrefix("viewed");
const YEAR_SECONDS = 365 * 24 * 60 * 60;

/** Each file's entry in the list, by the file's id. */
const entries = new Map(all(".files a").map((entry) => [entry.getAttribute("href")?.slice(1), entry]));

/** @param {HTMLInputElement} box */
function showViewed(box) {
  const file = around(box, ".file");
  for (const element of [file, entries.get(file?.id)]) element?.classList.toggle("done", box.checked);
}

// A box's value names the file's content, so a file that changes is no longer viewed.
for (const box of all(".viewed input")) {
  if (!(box instanceof HTMLInputElement)) continue;
  box.checked = localStorage.getItem(VIEWED + box.value) !== null;
  showViewed(box);
}

on("change", ".viewed input", (box) => {
  if (!(box instanceof HTMLInputElement)) return;
  if (box.checked) localStorage.setItem(VIEWED + box.value, "");
  else localStorage.removeItem(VIEWED + box.value);
  showViewed(box);
  around(box, ".file")?.scrollIntoView({ block: "nearest" });
});

on("input", ".files input", (filter) => {
  const wanted = filter instanceof HTMLInputElement ? filter.value.trim().toLowerCase() : "";
  for (const file of all(".file")) {
    file.hidden = !file.dataset.path?.toLowerCase().includes(wanted);
    entries.get(file.id)?.toggleAttribute("hidden", file.hidden);
  }
});

on("click", "[data-layout]", (chosen) => {
  const secure = location.protocol === "https:" ? "; Secure" : "";
  document.cookie = `argot_layout=${chosen.dataset.layout}; Path=/; Max-Age=${YEAR_SECONDS}; SameSite=Lax${secure}`;
  document.body.classList.toggle("unified", chosen.dataset.layout === "unified");
  for (const button of all("[data-layout]")) button.ariaPressed = String(button === chosen);
});

// A selection keeps to the side that it began on.
on("pointerdown", ".diffs .line", (line) => {
  one(".diffs")?.setAttribute("data-selecting", line.matches(".old") ? "old" : "new");
});

const atTheTop = new IntersectionObserver(
  (changes) => {
    for (const { target, isIntersecting } of changes) {
      const [entry, list] = [entries.get(target.id), one(".files")];
      entry?.classList.toggle("current", isIntersecting);
      if (entry && list && isIntersecting && !list.matches(":hover")) list.scrollTop = entry.offsetTop - list.clientHeight / 2;
    }
  },
  { rootMargin: "-12% 0px -87%" },
);
for (const file of all(".file")) atTheTop.observe(file);
