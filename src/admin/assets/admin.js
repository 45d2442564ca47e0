// @ts-check
// Keeps a server-rendered page up to date, and sends its buttons to the API.
// Text from the store only ever enters the page as parsed server markup or as `textContent`.

const REFRESH_MS = 2000;
const TYPING_MS = 200;
const ANSWER_MS = 30_000;

/**
 * An element that the server always renders.
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @returns {T}
 */
function find(selector, type) {
  const element = document.querySelector(selector);
  if (!(element instanceof type)) throw new Error(`the page has no ${selector}`);
  return element;
}

/** @param {string} tag @param {string} className @param {...(Node | string)} children */
function make(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

/** Calls `action` once the calls to the result have stopped for a moment. @param {() => void} action */
function afterTyping(action) {
  let timer = 0;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, TYPING_MS);
  };
}

const main = find("#main", HTMLElement);
const live = find("#live", HTMLButtonElement);

// Refreshing

/** @param {Node} node */
const keyOf = (node) => (node instanceof Element && (node.getAttribute("data-key") ?? node.id)) || "";

/**
 * Makes `old` look like `fresh`. Nodes stay in place where they can, and with them the focus, ticks,
 * typed text, selected text and scroll positions. `data-keep` marks what belongs to the visitor.
 * @param {Node} old
 * @param {Node} fresh
 */
function morph(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.hasAttribute("data-keep")) return;
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const spare = [...old.childNodes];
  const children = [...fresh.childNodes].map((child) => {
    const key = keyOf(child);
    const index = spare.findIndex((node) => node.nodeName === child.nodeName && keyOf(node) === key);
    if (index < 0) return child;
    const [match] = spare.splice(index, 1);
    morph(match, child);
    return match;
  });
  spare.forEach((node) => node.remove());
  children.forEach((child, index) => {
    if (old.childNodes[index] !== child) old.insertBefore(child, old.childNodes[index] ?? null);
  });
}

let latestRefresh = 0;
let connected = true;
const isLive = () => live.getAttribute("aria-pressed") === "true";

function showConnection() {
  live.textContent = !connected ? "Offline" : isLive() ? "Live" : "Frozen";
  live.classList.toggle("fault", !connected);
}

async function refresh() {
  const turn = ++latestRefresh;
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(ANSWER_MS) });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (turn !== latestRefresh) return;
    const fresh = page.getElementById("main");
    connected = fresh !== null;
    if (fresh) morph(main, fresh);
    // The session has ended, or what this page shows is gone: the server's page says which.
    else if (response.status === 401 || response.status === 404) location.reload();
    showSelection();
  } catch {
    connected = false;
  }
  showConnection();
}

async function keepRefreshing() {
  const started = performance.now();
  if (isLive() && !document.hidden) await refresh();
  // A page that is slow to make is asked for less often.
  const rest = Math.min(20 * (performance.now() - started), ANSWER_MS);
  setTimeout(keepRefreshing, Math.max(REFRESH_MS, rest));
}

setTimeout(keepRefreshing, REFRESH_MS);
document.addEventListener("visibilitychange", () => isLive() && !document.hidden && refresh());
live.addEventListener("click", () => {
  live.setAttribute("aria-pressed", String(!isLive()));
  showConnection();
});

// Selecting triggers

/** @returns {HTMLInputElement[]} */
const boxes = () => [...main.querySelectorAll("input")].filter((box) => box.dataset.trigger);
const ticked = () => boxes().filter((box) => box.checked);

function showSelection() {
  const bar = document.getElementById("selection");
  if (!bar) return;
  const count = ticked().length;
  bar.hidden = count === 0;
  find("#selected", HTMLElement).textContent = `${count} selected`;
  const all = document.getElementById("pick-all");
  if (all instanceof HTMLInputElement) {
    all.checked = count === boxes().length;
    all.indeterminate = count > 0 && !all.checked;
  }
}

main.addEventListener("change", ({ target }) => {
  if (target instanceof HTMLInputElement && target.id === "pick-all") {
    boxes().forEach((box) => (box.checked = target.checked));
  }
  showSelection();
});

// Buttons

let toastTimer = 0;

/** @param {string} text @param {"done" | "partly" | "refused"} kind */
function tell(text, kind) {
  const toast = Object.assign(find("#toast", HTMLElement), { textContent: text, className: kind });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => toast.replaceChildren(), kind === "done" ? 4000 : 10_000);
}

/** @param {unknown} error */
function reason(error) {
  const text = error instanceof Error ? error.message : String(error);
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** @param {string} method @param {string} url @param {object} [body] */
async function call(method, url, body) {
  const response = await fetch(url, { method, body: body && JSON.stringify(body) });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

/** @param {string} question @param {string} verb @returns {Promise<boolean>} */
function agreed(question, verb) {
  const dialog = find("#confirm", HTMLDialogElement);
  find("#question", HTMLElement).textContent = question;
  find("#agree", HTMLElement).textContent = verb;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true });
  });
}

/** Buttons whose request is on its way: a double click must not fire twice. @type {WeakSet<Element>} */
const busy = new WeakSet();

/**
 * Says what a button has done. What a resume has left paused stays on the screen for longer.
 * @param {{ message?: string, still_paused?: number, pauses?: Pause[] }} answer
 * @param {string} done What to say if the answer has no message
 * @typedef {{ scope: string, name?: string | { group: string, name: string }, reason: string | null }} Pause
 */
function report({ message, still_paused, pauses = [] }, done) {
  if (!still_paused) return tell(message ?? done, "done");
  const named = pauses.slice(0, 3).map(({ scope, name = "triggers", reason }) => {
    const what = `${scope.replace("_", " ")} ${typeof name === "string" ? name : `${name.group}.${name.name}`}`;
    return reason ? `${what} (${reason.slice(0, 80)})` : what;
  });
  tell(`${message} Still in force: ${named.join("; ")}${pauses.length > named.length ? "; and more" : ""}.`, "partly");
}

/**
 * Asks for a pause's reason and end. The form stays open, with what was typed, if `send` fails.
 * @param {string} question
 * @param {(terms: object) => Promise<void>} send
 */
function askForPause(question, send) {
  const dialog = find("#pause", HTMLDialogElement);
  const form = find("#pause form", HTMLFormElement);
  const refusal = find("#pause-refusal", HTMLElement);
  find("#pause-question", HTMLElement).textContent = question;
  find("#pause-cancel", HTMLElement).onclick = () => dialog.close();
  form.reset();
  refusal.replaceChildren();
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (busy.has(form)) return;
    busy.add(form);
    try {
      await send({ ...Object.fromEntries(fieldsOf(form)), time_zone: zoneMenu.value });
      dialog.close();
    } catch (error) {
      refusal.textContent = reason(error);
    }
    busy.delete(form);
    await refresh();
  };
  dialog.showModal();
}

main.addEventListener("click", async ({ target, detail: clicks }) => {
  const button = target instanceof Element ? target.closest("button") : null;
  // Read now, as a refresh may change the button or the ticks while the question is open.
  const { post, ask, done = "", selection, pause } = button?.dataset ?? {};
  if (!button || !post || busy.has(button) || clicks > 1) return;
  const chosen = selection ? { triggers: ticked().map((box) => JSON.parse(box.dataset.trigger ?? "")) } : {};
  const send = async (terms = {}) => report(await call("POST", post, { ...chosen, ...terms }), done);
  if (pause !== undefined) return askForPause(ask ?? "", send);
  if (ask && !(await agreed(ask, button.title))) return;
  busy.add(button);
  await send().catch((error) => tell(reason(error), "refused"));
  await refresh();
  busy.delete(button);
});

// Filters

/** @param {HTMLFormElement} form */
const fieldsOf = (form) => [...new FormData(form)].map(([name, value]) => [name, String(value)]);

const filters = main.querySelector("form.filters");
if (filters instanceof HTMLFormElement) {
  const apply = () => {
    const query = String(new URLSearchParams(fieldsOf(filters).filter(([, value]) => value.trim())));
    history.replaceState(null, "", query ? `?${query}` : location.pathname);
    refresh();
  };
  filters.addEventListener("submit", (event) => {
    event.preventDefault();
    apply();
  });
  // Only a search makes sense half typed. Its `change` would add nothing but a return to page one.
  const search = filters.querySelector("[type=search]");
  search?.addEventListener("input", afterTyping(apply));
  filters.addEventListener("change", ({ target }) => target !== search && apply());
}

document.addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (event.key === "/" && search && !document.activeElement?.matches("input:not([type=checkbox]), select")) {
    event.preventDefault();
    search.focus();
  }
});

// Time zones

const zones = ["UTC", ...Intl.supportedValuesOf("timeZone")];
const zoneMenu = find("#zone", HTMLSelectElement);
const localZone = Intl.DateTimeFormat().resolvedOptions().timeZone;
const shownZone = zoneMenu.value;
const offered = new Set([shownZone, localZone, ...zones]);
zoneMenu.replaceChildren(...[...offered].map((zone) => new Option(zone)));

/** @param {string} zone */
function showTimesIn(zone) {
  document.cookie = `quartzite_zone=${zone}; Max-Age=31536000; SameSite=Lax`;
  zoneMenu.value = zone;
  refresh();
}

zoneMenu.addEventListener("change", () => showTimesIn(zoneMenu.value));
if (!document.cookie.includes("quartzite_zone=")) showTimesIn(localZone);

// The schedule editor

/** One line of the preview. @param {string} time RFC 3339, with the offset of the trigger's zone */
function previewLine(time) {
  const [, date, clock, offset] = time.match(/^(.+)T([\d:.]+)(.+)$/) ?? [];
  const weekday = new Date(date).toLocaleDateString("en", { weekday: "short", timeZone: "UTC" });
  const zone = make("span", "zone", offset === "Z" ? "UTC" : offset);
  return make("li", "", make("time", "", `${weekday} ${date} ${clock} `, zone));
}

/** @param {HTMLFormElement} editor @param {HTMLElement} draft */
function setUpEditor(editor, draft) {
  const preview = find("#preview", HTMLElement);
  const save = find("#save", HTMLButtonElement);
  find("#zones", HTMLElement).append(...zones.map((zone) => new Option(zone)));
  let latestPreview = 0;

  async function showPreview() {
    const turn = ++latestPreview;
    let content;
    let valid = true;
    try {
      /** @type {{ description: string, time_zone: string, times: string[] }} */
      const answer = await call("GET", `${editor.dataset.preview}?${new URLSearchParams(fieldsOf(editor))}`);
      content = answer.times.length
        ? [make("h3", "", `Once saved, in ${answer.time_zone}`), make("ol", "times", ...answer.times.map(previewLine))]
        : [make("p", "muted", "This schedule has no time in the future.")];
      content.unshift(make("p", "", `When: ${answer.description}`));
    } catch (error) {
      content = [make("p", "fault", reason(error))];
      valid = false;
    }
    if (turn !== latestPreview) return;
    preview.replaceChildren(...content);
    save.disabled = !valid;
    draft.hidden = [...editor.querySelectorAll("input")].every((field) => field.value === field.defaultValue);
  }

  editor.addEventListener("input", afterTyping(showPreview));
  editor.addEventListener("reset", () => {
    latestPreview++;
    draft.hidden = true;
  });
  editor.addEventListener("submit", async (event) => {
    event.preventDefault();
    try {
      await call("PUT", editor.dataset.save ?? "", Object.fromEntries(fieldsOf(editor)));
      await refresh();
      editor.reset();
      tell("Saved the schedule.", "done");
    } catch (error) {
      tell(reason(error), "refused");
    }
  });
}

const editor = document.getElementById("editor");
const draft = document.getElementById("draft");
if (editor instanceof HTMLFormElement && draft) setUpEditor(editor, draft);
else editor?.addEventListener("submit", (event) => event.preventDefault());
