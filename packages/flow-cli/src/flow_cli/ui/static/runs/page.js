// One run, followed as it goes. A *place* in it is a frame and, within that, a node, a turn and an item.

import { call, poll } from "../common/api.js";
import { href, integerOr } from "../common/routes.js";
import { trouble } from "../common/widgets.js";
import { createScreen } from "./screen.js";

export function runPage(root, signal, id) {
  let place = null;
  let shown = null;

  /** What the panels can ask of the page. */
  const view = {
    href: (changes) => href("run", { id, frame: place.frame, rows: place.rows || null, ...changes }),
    go: (changes) => void (location.hash = view.href(changes)),
    refresh: () => moveTo({ ...place }),
    showWhole: () => moveTo({ ...place, whole: true }),
  };
  const draw = createScreen(root, signal, view);
  const refresh = poll(load, { every: 400, signal, onError });

  function moveTo(next) {
    place = next;
    return refresh();
  }

  async function load() {
    const wanted = place;
    const news = await fetchNews(id, wanted, shown);
    if (!news || wanted !== place) return;
    // A held answer may be refused without the run changing at all.
    const holdsAnswer = news.inbox.requests.some((request) => request.held);
    shown = { place, version: holdsAnswer ? "" : news.overview.version };
    draw(place, news);
  }

  function onError(error) {
    shown = null;
    root.replaceChildren(trouble(error));
  }

  function onKey(event) {
    if (event.key === "Escape" && place?.node && !event.target.closest("dialog, form, input")) view.go({});
  }
  addEventListener("keydown", onKey, { signal });

  return async ({ frame = "", node, turn, item, rows, at }) => {
    if (at)
      return location.replace(href("run", { id, ...(await call("runs/locate", { run: id, address: at })) }));
    moveTo({
      frame,
      node,
      turn: integerOr(null, turn),
      item: integerOr(null, item),
      rows: integerOr(0, rows),
    });
  };
}

/** Null if what is `shown` is still true. */
async function fetchNews(run, place, shown) {
  const { frame, node, turn, item, whole } = place;
  const known = place === shown?.place ? shown.version : "";
  const overview = await call("runs/show", { run, frame, page: place.rows, known });
  if (!overview) return null;
  const [picture, details] = await Promise.all([
    frame !== shown?.place.frame && call("runs/graph", { run, frame }),
    node
      ? call("runs/node", { run, frame, node, turn, item, whole })
      : call("runs/values", { run, frame, whole }),
  ]);
  const inbox = overview.run.waiting
    ? await call("inbox/list", { run, only: details.entry?.address })
    : { requests: [] };
  return { overview, picture, details, inbox };
}
