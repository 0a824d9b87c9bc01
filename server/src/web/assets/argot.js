// The pages' script. The server makes all markup; this fetches parts of it, sends forms, and listens to keys.

import { all, onArrival, one } from "./dom.js";
import "./files.js";
import "./forms.js";
import "./keys.js";

/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const UNITS_MS = [
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
];
const RECENT_MS = 30 * 86_400_000;
const RELATIVE = new Intl.RelativeTimeFormat("en");

/** @param {ParentNode} root */
function tellTimes(root) {
  for (const time of all("time", root)) {
    const date = new Date(time.getAttribute("datetime") ?? "");
    const ageMs = Date.now() - date.getTime();
    const unit = UNITS_MS.find(([, unitMs]) => ageMs >= unitMs);
    time.title ||= time.textContent ?? "";
    if (ageMs < RECENT_MS) time.textContent = unit ? RELATIVE.format(-Math.floor(ageMs / unit[1]), unit[0]) : "just now";
  }
}

// Only the browser knows by which address it reached the server.
one("#origin")?.append(location.origin);
onArrival(tellTimes);
setInterval(tellTimes, 60_000, document);
