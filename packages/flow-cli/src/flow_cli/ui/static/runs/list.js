// The list of runs.

import { call, poll } from "../common/api.js";
import { h, render } from "../common/dom.js";
import { cost, moment, runDuration, tokens } from "../common/format.js";
import { go, href, integerOr } from "../common/routes.js";
import { empty, linkButton, pager, runBadges, select, trouble } from "../common/widgets.js";

const STATUSES = ["running", "paused", "succeeded", "failed", "cancelled", "interrupted"];

export function listPage(root, signal) {
  let filters;
  const change = (changes) => go("runs", { ...filters, page: null, ...changes });

  async function load() {
    const listing = await call("runs/list", filters);
    const workflows = listing.workflows.map((name) => [name]);
    render(
      root,
      h(
        "div",
        { class: "sheet" },
        h(
          "div",
          { class: "heading" },
          h("h1", null, "Runs"),
          linkButton("Start a run", href("workflows"), "play"),
        ),
        h(
          "div",
          { class: "filters" },
          h(
            "nav",
            { class: "tabs", "aria-label": "Status" },
            [undefined, ...STATUSES].map((status) =>
              h(
                "a",
                {
                  href: href("runs", { workflow: filters.workflow, status }),
                  "aria-current": status === filters.status,
                },
                status ?? "all",
              ),
            ),
          ),
          select(
            {
              "aria-label": "Workflow",
              value: filters.workflow ?? "",
              onchange: (event) => change({ workflow: event.target.value }),
            },
            [["", "All workflows"], ...workflows],
          ),
        ),
        listing.runs.length ? table(listing.runs) : nothing(listing),
        pager(filters.page, listing.more, (page) => change({ page })),
      ),
    );
  }

  const refresh = poll(load, { every: 1000, signal, onError: (error) => render(root, trouble(error)) });
  return ({ status, workflow, page }) => {
    filters = { status, workflow, page: integerOr(0, page) };
    refresh();
  };
}

function table(runs) {
  const heads = (names, style) => names.map((name) => h("th", { class: style }, name));
  const figure = (text) => h("td", { class: "figure" }, text);
  return h(
    "div",
    { class: "card wide" },
    h(
      "table",
      null,
      h(
        "thead",
        null,
        h(
          "tr",
          null,
          heads(["Workflow", "Status", "Run", "Started"]),
          heads(["Duration", "Tokens", "Cost"], "figure"),
        ),
      ),
      h(
        "tbody",
        null,
        runs.map((run) =>
          h(
            "tr",
            { key: run.id },
            h("td", null, h("a", { class: "row-link", href: href("run", { id: run.id }) }, run.workflow)),
            h("td", { class: "badges" }, runBadges(run)),
            h("td", { class: "id" }, run.id),
            h("td", { class: "muted" }, moment(run.started)),
            figure(runDuration(run)),
            figure(tokens(run.tokens)),
            figure(cost(run.cost)),
          ),
        ),
      ),
    ),
  );
}

function nothing({ workflows, store }) {
  if (workflows.length) return empty("graph", "No such runs", "No recorded run matches these filters.");
  return empty(
    "graph",
    "No runs yet",
    "Runs that are recorded in ",
    h("code", null, store),
    " appear here as they go.",
  );
}
