// Runs in the browser, after Idiomorph. The relay draws every view; this keeps it fresh and sends
// the forms.
const REFRESH_MS = 1500;
const GIVE_UP_MS = 10_000;
/** After the rows have moved, a click that was already on its way must not land on another. */
const SETTLE_MS = 700;

const find = (selector) => document.querySelector(selector);
let latestRefresh = 0;

async function call(url, init) {
  const isUpload = init?.body instanceof FormData;
  const response = await fetch(url, {
    ...init,
    headers: { "X-Tincan-Page": "1", ...!isUpload && { "Content-Type": "application/json" } },
    signal: isUpload ? undefined : AbortSignal.timeout(GIVE_UP_MS),
  }).catch((cause) => {
    throw new Error("The relay did not answer. Check that it, or tincan dashboard, is running.", {
      cause,
    });
  });
  if (response.ok) return response;
  const isJson = response.headers.get("Content-Type")?.includes("json");
  const { error = `HTTP ${response.status}`, hint } = isJson ? await response.json() : {};
  throw new Error([error, hint].filter(Boolean).join("; "));
}

/** Screen readers announce a live region whenever it is written, even with the same text. */
function say(selector, text) {
  if (find(selector).textContent !== text) find(selector).textContent = text;
}

function show(fresh) {
  if (fresh.dataset.edition !== find("main").dataset.edition) return location.reload();
  const forms = () => [...document.forms].map(({ id }) => id).join();
  const [formsBefore, titleBefore] = [forms(), document.title];
  document.title = fresh.dataset.title;
  const beforeNodeMorphed = (old, next) =>
    !(old.hasAttribute?.("data-keep") && old.id === next.id) && !old.isEqualNode(next);
  Idiomorph.morph(find("main"), fresh, { callbacks: { beforeNodeMorphed } });
  if (document.title !== titleBefore) say("#news", find("h1").textContent);
  const invited = find("#invited");
  if (invited && !find("#invites").dataset.live.split(" ").includes(invited.dataset.invite)) {
    forgetInvite();
  }
  if (forms() === formsBefore) return;
  document.body.classList.add("settling");
  setTimeout(() => document.body.classList.remove("settling"), SETTLE_MS);
}

function forgetInvite() {
  find("#invited").hidden = true;
  find("#invited textarea").value = "";
}

async function refresh() {
  const turn = ++latestRefresh;
  let trouble = "";
  try {
    const text = await (await call(location.href)).text();
    if (turn !== latestRefresh) return;
    show(new DOMParser().parseFromString(text, "text/html").querySelector("main"));
  } catch (error) {
    trouble = error.message;
  }
  // A page that is itself an error has said so already.
  say("#trouble", find(".problem") ? "" : trouble);
  say("#link", trouble ? "not live" : "live");
  find("#link").className = `state ${trouble ? "bad" : "good"}`;
}

function isConfirmed(question) {
  const dialog = find("#confirm");
  say("#question", question);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.onclose = () => resolve(dialog.returnValue === "yes"));
}

async function submit(form, button) {
  const { confirm, done } = form.dataset;
  if (confirm && !await isConfirmed(confirm)) return;
  const fields = new FormData(form, button);
  // What is done as @owner may have files. The rest goes on to the admin's routes, as JSON.
  const isMessage = /\/(send|reply|answer|continue|read)$/.test(form.action);
  // The same key until it is sent or changed, so that trying again cannot send it twice.
  form.dataset.key ??= crypto.getRandomValues(new Uint32Array(4)).join("-");
  if (isMessage) fields.set("key", form.dataset.key);
  if (form.id === "invite-form") forgetInvite();
  try {
    const body = isMessage ? fields : JSON.stringify(Object.fromEntries(fields));
    const answer = await (await call(form.action, { method: "POST", body })).json();
    // A refresh that began before this would show the past.
    latestRefresh++;
    form.reset();
    delete form.dataset.key;
    say("#notice", done ?? answer.note ?? "");
    if (answer.go) return location.assign(answer.go);
    if (answer.message) {
      Object.assign(find("#invited"), { hidden: false }).dataset.invite = answer.invite;
      find("#invited textarea").value = answer.message;
      find("#copy").focus();
    } else find("main").focus({ preventScroll: true });
  } catch (error) {
    say("#notice", error.message);
  }
  await refresh();
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.getAttribute("action")?.startsWith("ui/")) return;
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  await submit(form, event.submitter);
  form.ariaBusy = null;
});

document.addEventListener("input", ({ target }) => delete target.form?.dataset.key);
document.addEventListener("change", ({ target }) => target.closest("#filters")?.submit());

document.addEventListener("click", ({ target }) => {
  say("#notice", "");
  const picture = target.closest(".enlarge")?.querySelector("img");
  if (picture) {
    find("#enlarged").replaceChildren(picture.cloneNode());
    find("#enlarged").showModal();
  } else target.closest("#enlarged")?.close();
  if (target.id !== "copy") return;
  find("#invited textarea").select();
  // navigator.clipboard does not exist on plain HTTP, which is how a tailnet serves this page.
  say("#notice", document.execCommand("copy") ? "Copied." : "Copy the selected text.");
});

document.addEventListener("toggle", async ({ target }) => {
  if (!target.open || !target.dataset.text) return;
  target.querySelector("pre").textContent = await call(target.dataset.text)
    .then((response) => response.text(), (error) => error.message);
}, { capture: true });

document.addEventListener("keydown", (event) => {
  const { key, target, ctrlKey, metaKey } = event;
  if (key === "Escape") say("#notice", "");
  if (key === "Enter" && (ctrlKey || metaKey)) target.form?.querySelector("button").click();
  if (key !== "/" || target.matches("input, textarea, select")) return;
  event.preventDefault();
  find("[type=search]").focus();
});

/** Marks the words that a search found, wherever a request has them, and scrolls to the first. */
function showHit(id, words) {
  const ranges = [];
  for (const message of document.querySelectorAll(`li[id*="${CSS.escape(id)}"] .text`)) {
    const texts = document.createTreeWalker(message, NodeFilter.SHOW_TEXT);
    while (texts.nextNode()) {
      for (const { 0: word, index } of texts.currentNode.data.matchAll(words)) {
        const range = new Range();
        range.setStart(texts.currentNode, index);
        range.setEnd(texts.currentNode, index + word.length);
        ranges.push(range);
      }
    }
  }
  CSS.highlights?.set("hit", new Highlight(...ranges));
  const top = ranges[0]?.getBoundingClientRect().top ?? 0;
  if (top < 0 || top > innerHeight * 0.8) scrollBy(0, top - innerHeight / 2);
}

addEventListener("load", () => {
  const query = new URLSearchParams(location.search);
  const words = query.get("find")?.match(/[\p{L}\p{N}\p{M}]+/gu);
  if (!words) return;
  // Not in the middle of a Latin word, where search does not look.
  const pattern = new RegExp(`(?<![a-zA-Z](?=[a-zA-Z]))(${words.join("|")})`, "gu");
  requestAnimationFrame(() => showHit(query.get("chain"), pattern));
});

(async () => {
  while (true) {
    const began = performance.now();
    if (!document.hidden) await refresh();
    // A view that is costly to draw is drawn less often.
    const pause = Math.min(GIVE_UP_MS, Math.max(REFRESH_MS, 5 * (performance.now() - began)));
    await new Promise((resume) => setTimeout(resume, pause));
  }
})();
