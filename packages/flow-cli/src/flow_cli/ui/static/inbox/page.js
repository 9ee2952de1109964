// Every request that waits for a person, oldest first.

import { call, poll } from "../common/api.js";
import { h, render } from "../common/dom.js";
import { go, integerOr } from "../common/routes.js";
import { empty, pager, trouble } from "../common/widgets.js";
import { requestCard } from "./request.js";

export function inboxPage(root, signal) {
  let page;

  async function load() {
    const { requests, more } = await call("inbox/list", { page });
    if (page && !requests.length) return go("inbox");
    render(
      root,
      h(
        "div",
        { class: "sheet narrow" },
        h("div", { class: "heading" }, h("h1", null, "Inbox")),
        requests.map((request) => requestCard(request, refresh)),
        !requests.length &&
          empty(
            "inbox",
            "Nothing is waiting for you",
            "When a run needs a person, its question appears here.",
          ),
        pager(page, more, (wanted) => go("inbox", { page: wanted })),
      ),
    );
  }

  const refresh = poll(load, { every: 1000, signal, onError: (error) => render(root, trouble(error)) });
  return (params) => {
    page = integerOr(0, params.page);
    refresh();
  };
}
