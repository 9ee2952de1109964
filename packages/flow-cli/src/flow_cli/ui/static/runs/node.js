// Everything that is recorded about the selected node, one round and one item at a time.

import { requestCard } from "../inbox/request.js";
import { h } from "../common/dom.js";
import { cost, duration, number, tokens } from "../common/format.js";
import { badge, button, facts, linkButton, section, stepper } from "../common/widgets.js";
import { fanItems } from "./fan.js";
import { rerunButton } from "./header.js";
import { block, failures, ports } from "./values.js";

export function nodePanel(view, node, { run }, inbox) {
  const { entry, fan, turn, turns } = node;
  const toRound = (wanted) =>
    wanted >= 1 && wanted <= turns && (() => view.go({ node: node.id, turn: wanted }));
  const request = entry?.status === "waiting" && inbox.requests.find(({ id }) => id === entry.address);
  const absence = fan
    ? "This item has no record yet."
    : run.status === "running"
      ? "It has not started yet."
      : "The run did not reach this node.";
  return h(
    "div",
    { key: "node", class: "stack" },
    h(
      "header",
      null,
      h("h2", null, node.id, fan?.item != null && h("span", { class: "muted" }, `[${fan.item}]`)),
      h("span", { class: `tag ${node.type}` }, node.type),
      entry && badge(entry.status),
      h(
        "div",
        { class: "buttons" },
        turns > 1 &&
          stepper(`Round ${number(turn)} of ${number(turns)}`, "round", toRound(turn - 1), toRound(turn + 1)),
        (node.frames ?? []).map((frame, at, all) =>
          linkButton(
            all.length > 1 ? `Open attempt ${at + 1}` : "Open subflow",
            view.href({ frame, rows: null }),
            "graph",
          ),
        ),
        turns > 0 && rerunButton("Rerun from here", run, node.path),
        button("Back to the summary", () => view.go({}), { icon: "failed", iconOnly: true, kind: "quiet" }),
      ),
    ),
    fan && fanItems(view, node),
    entry && entryFacts(entry),
    failures(view, node.failures ?? fan?.failures),
    request && requestCard(request, view.refresh),
    entry ? activation(view, entry, !request) : h("p", { class: "muted" }, absence),
  );
}

function entryFacts(entry) {
  const reuse = { memo: "from equal inputs", rerun: "from the earlier run" }[entry.reused];
  const pairs = [
    entry.ended && entry.status !== "skipped" && ["Duration", duration(entry.ended - entry.started)],
    entry.model && ["Model", [entry.provider, entry.model].filter(Boolean).join(" · ")],
    entry.tokens > 0 && ["Tokens", tokens(entry.tokens)],
    entry.cost != null && ["Cost", cost(entry.cost)],
    entry.attempts.length > 1 && ["Attempts", entry.attempts.length],
    reuse && ["Reused", reuse],
  ];
  return pairs.some(Boolean) && facts(pairs);
}

function activation(view, entry, showsPrompt) {
  const hasHistory = entry.attempts.length > (entry.status === "done" || entry.status === "failed" ? 1 : 0);
  return [
    entry.reason && section("Why it was skipped", h("p", { class: "callout skipped" }, entry.reason.text)),
    entry.error && section("Error", problem(view, entry)),
    entry.prompt && showsPrompt && section("Prompt", block(view, entry.prompt, "prose")),
    entry.transcript.length > 0 &&
      section(
        "Reply",
        entry.transcript.map((part) => transcriptPart(view, part)),
      ),
    ports(view, "Output", entry.outputs),
    ports(view, "Inputs", entry.inputs),
    entry.system_prompt && section("System prompt", block(view, entry.system_prompt, "prose")),
    hasHistory &&
      section(
        "Attempts",
        entry.attempts.map((attempt, at) => attemptRow(view, attempt, at)),
      ),
  ];
}

const problem = (view, { error, traceback }) => [
  error && block(view, error, "failed"),
  traceback && h("details", null, h("summary", null, "Traceback"), block(view, traceback)),
];

function transcriptPart(view, { kind, tool, value }) {
  if (kind === "text") return block(view, value, "prose reply");
  return h(
    "div",
    { class: "tool" },
    h("p", null, kind === "arguments" ? "Calls " : "Result of ", h("code", null, tool)),
    block(view, value),
  );
}

function attemptRow(view, attempt, at) {
  const spent = [
    duration(attempt.ended - attempt.started),
    attempt.tokens > 0 && `${tokens(attempt.tokens)} tokens`,
  ];
  return h(
    "div",
    { class: "attempt-row" },
    h(
      "p",
      { class: "line" },
      `Attempt ${at + 1}`,
      badge(attempt.status),
      h("span", { class: "muted" }, spent.filter(Boolean).join(" · ")),
    ),
    problem(view, attempt),
  );
}
