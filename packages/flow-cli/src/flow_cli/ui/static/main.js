// Shows the page that the address names, and keeps the top bar current.
//
// A page is a function of its element and an abort signal, which ends its polling. It returns a function that
// is given the address's parameters, now and whenever they change.

import { editorPage } from "./editor/page.js";
import { inboxPage } from "./inbox/page.js";
import { listPage } from "./runs/list.js";
import { runPage } from "./runs/page.js";
import { call, poll, Refusal } from "./common/api.js";
import { h } from "./common/dom.js";
import { currentRoute } from "./common/routes.js";
import { toast } from "./common/widgets.js";
import { workflowsPage } from "./workflows/page.js";

const PAGES = new Map([
  ["runs", listPage],
  ["run", runPage],
  ["inbox", inboxPage],
  ["workflows", workflowsPage],
  ["edit", editorPage],
]);

const main = document.querySelector("main");
let shown = null;

function navigate() {
  const { page, params } = currentRoute();
  if (!PAGES.has(page)) return location.replace("#/runs");
  const subject = params.id ?? params.file ?? "";
  if (shown?.page !== page || shown.subject !== subject) {
    const isFirst = !shown;
    shown?.leaving.abort();
    document.querySelector("dialog")?.close();
    const [root, leaving] = [h("div", { class: "page" }), new AbortController()];
    main.replaceChildren(root);
    shown = { page, subject, leaving, update: PAGES.get(page)(root, leaving.signal, subject) };
    for (const link of document.querySelectorAll("[data-pages]")) {
      link.ariaCurrent = link.dataset.pages.split(" ").includes(page) ? "page" : null;
    }
    if (!isFirst) main.focus();
  }
  shown.update(params);
}

async function countRequests() {
  const count = await call("inbox/count");
  const badge = document.getElementById("waiting");
  badge.hidden = !count;
  badge.textContent = count.toLocaleString();
  document.title = `${count ? `(${count}) ` : ""}Flow`;
}

// Whatever a button's action throws is shown. Only faults also reach the console.
addEventListener("unhandledrejection", (event) => {
  toast(event.reason.message, "failed");
  if (event.reason instanceof Refusal) event.preventDefault();
});
addEventListener("hashchange", navigate);
navigate();
poll(countRequests, { every: 1500, whenHidden: true })();
