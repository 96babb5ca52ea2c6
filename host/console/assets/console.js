// Keeps a page current without a reload. Every page and form works without this.

const PAUSE_MS = 1000;
/** After this long without an answer, the page says that it is not current. */
const LATE_MS = 5000;
/** After this long, a request is given up and made again. */
const GIVE_UP_MS = 60_000;
/** The pulse does not cover a mount's files, so a page that rests on them is fetched this often. */
const DISK_MS = 5000;

/** @param {Document} from @returns {Element[]} */
const sections = (from) => [...from.querySelectorAll("#tabs, #page > [id]")];

/** Each section's HTML by its id, without the number that differs at each showing. @param {Document} from */
function contents(from) {
  const content = (/** @type {Element} */ section) => {
    const copy = /** @type {Element} */ (section.cloneNode(true));
    for (const number of copy.querySelectorAll("input[name=showing]")) number.remove();
    return copy.outerHTML;
  };
  return new Map(sections(from).map((section) => [section.id, content(section)]));
}

/** Each section as the server last gave it, by id. */
let known = contents(document);
let pulse = document.body.dataset.pulse;
/** When the page was last fetched, and when all of it was last known to be current. */
let fetchedAt = Date.now();
let currentAt = Date.now();

/** @param {string} message */
function warn(message) {
  const alert = document.getElementById("alert");
  if (alert && alert.textContent !== message) alert.textContent = message;
}

/** @param {string} why */
function warnStopped(why) {
  warn(`This page has not updated since ${new Date(currentAt).toISOString().slice(11, 19)} UTC. ${why}`);
}

/** What each form would act on, by its address. @param {ParentNode} from @returns {Map<string | null, string | null>} */
function seals(from) {
  const inputs = [...from.querySelectorAll("input[name=seal]")];
  return new Map(
    inputs.map((seal) => [seal.closest("form")?.getAttribute("action") ?? null, seal.getAttribute("value")]),
  );
}

/** Whether a person is typing, choosing or selecting there. @param {Element} section @returns {boolean} */
function isInUse(section) {
  const selection = getSelection();
  const isTouched = (/** @type {HTMLInputElement} */ input) =>
    input.checked !== input.defaultChecked || (input.type !== "checkbox" && input.value !== input.defaultValue);
  return (
    section.querySelector("input:focus, select:focus") !== null ||
    [...section.querySelectorAll("input")].some(isTouched) ||
    (selection?.isCollapsed === false && selection.containsNode(section, true))
  );
}

/** Replaces a section, and keeps what was open and what had the focus. @param {Element} old @param {Element} fresh */
function replace(old, fresh) {
  const label = (/** @type {Element} */ element) => element.querySelector("summary")?.firstChild?.textContent;
  const states = new Map([...old.querySelectorAll("details")].map((details) => [label(details), details.open]));
  for (const details of fresh.querySelectorAll("details")) details.open = states.get(label(details)) ?? details.open;
  // A button that takes the place of another could catch a click that was meant for that one.
  const [before, after] = [seals(old), seals(fresh)];
  if ([...before.keys()].some((action) => !after.has(action))) {
    for (const form of fresh.querySelectorAll("form[method=post]")) {
      const reload = { href: "", className: "button", textContent: "Reload to decide" };
      if (!before.has(form.getAttribute("action")))
        form.replaceWith(Object.assign(document.createElement("a"), reload));
    }
  }
  const focused = old.querySelector(":focus");
  old.replaceWith(fresh);
  const twin = [...fresh.querySelectorAll("a, button, summary, pre")].find((other) => other.isEqualNode(focused));
  if (twin instanceof HTMLElement) twin.focus({ preventScroll: true });
}

/** False if a section had to wait. @param {Document} fresh @returns {boolean} */
function merge(fresh) {
  const next = contents(fresh);
  for (const old of sections(document)) if (!next.has(old.id)) old.remove();
  let isWhole = true;
  let before = "";
  for (const section of sections(fresh)) {
    const old = document.getElementById(section.id);
    if (!old) document.getElementById(before)?.after(section);
    else if (known.get(old.id) !== next.get(old.id) && isInUse(old)) {
      next.delete(old.id);
      isWhole = false;
    } else if (known.get(old.id) !== next.get(old.id)) replace(old, section);
    before = section.id;
  }
  known = next;
  document.title = fresh.title;
  return isWhole;
}

/** Every seal that this page has shown. A form that went away must not come back for something else. */
const shown = seals(document);

/** @returns {Promise<"current" | "in use" | "signed out" | "changed">} */
async function refresh() {
  const signal = AbortSignal.timeout(GIVE_UP_MS);
  const beat = await fetch(new URL("pulse", import.meta.url), { signal });
  if (beat.status === 401) return "signed out";
  if (!beat.ok) throw new Error(beat.statusText);
  const isDue = document.querySelector("[data-on-disk]") !== null && Date.now() - fetchedAt > DISK_MS;
  if ((await beat.text()) === pulse && !isDue) return "current";
  const reply = await fetch(location.href, { headers: { "x-refresh": "1" }, signal });
  if (reply.status >= 500) throw new Error(reply.statusText);
  const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
  // A button never comes to stand for something that its reader has not seen.
  if (!reply.ok || [...seals(fresh)].some(([action, seal]) => (shown.get(action) ?? seal) !== seal)) return "changed";
  for (const [action, seal] of seals(fresh)) shown.set(action, seal);
  const freshPulse = fresh.body.dataset.pulse;
  if (!merge(fresh)) return "in use";
  [pulse, fetchedAt] = [freshPulse, Date.now()];
  return "current";
}

async function keepCurrent() {
  for (let pause = PAUSE_MS; ; ) {
    await new Promise((resume) => setTimeout(resume, pause));
    if (document.hidden) continue;
    const started = performance.now();
    const late = setTimeout(() => warnStopped("The console does not answer. Trying again."), LATE_MS);
    const state = await refresh().catch(() => "failed");
    clearTimeout(late);
    if (state === "signed out") return warnStopped("You are signed out: open a new sign-in link.");
    if (state === "changed") return warnStopped("What it shows has changed. Reload it before you decide.");
    if (state === "failed") warnStopped("The console does not answer, or answers with an error. Trying again.");
    else if (state === "in use") warnStopped("A part that has changed waits while you type or select in it.");
    else {
      currentAt = Date.now();
      warn("");
    }
    // A page that is slow to make is asked for less often.
    pause = Math.max(PAUSE_MS, Math.min(10 * (performance.now() - started), 10 * PAUSE_MS));
  }
}

// A page that answers a form has no address to load again.
if (!document.getElementById("failure")) keepCurrent();
