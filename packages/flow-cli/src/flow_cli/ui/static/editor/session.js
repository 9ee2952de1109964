// The page's side of an open file. The server holds the document; this sends it edits, in order.

import { call } from "../shared/api.js";

export const samePlace = (first, second) => JSON.stringify(first) === JSON.stringify(second);

/** `onChange` is called whenever there is something new to draw. */
export function createSession(file, onChange) {
  let queue = Promise.resolve();

  const session = {
    file,
    selected: [], // the place of a node, an edge, or a workflow (the file's own, or an inline subflow)
    shown: null, // the diagram, the problems and the state of saving
    form: null,

    select: (place) => inTurn(() => load(place, !samePlace(workflowOf(place), session.shown?.within))),

    /** What is added becomes the selection. */
    edit: (action, place = [], text = "", target = "") =>
      inTurn(async () => {
        const added = await call("editor/edit", {
          file,
          version: session.shown.version,
          action,
          place,
          text,
          target,
        });
        const isGone = action === "remove" && samePlace(place, session.selected);
        await load(added ?? (isGone ? session.shown.within : session.selected), true);
      }),

    preview: (place, text) =>
      inTurn(async () => {
        session.shown.problems = await call("editor/preview", { file, place, text });
        onChange(false);
      }),

    /** False if the file has changed on disk, and so was left alone. */
    save: (overwrite = false) =>
      inTurn(async () => {
        const { saved } = await call("editor/save", { file, version: session.shown.version, overwrite });
        await load(session.selected, true);
        return saved;
      }),

    /** Takes up what another tab or program has done. */
    sync: () =>
      inTurn(async () => {
        const status = await call("editor/status", { file });
        if (Object.keys(status).some((key) => status[key] !== session.shown?.[key]))
          await load(session.selected, true);
      }),

    settled: () => queue,
  };

  function inTurn(task) {
    const result = queue.then(task);
    queue = result.catch(() => {}); // the caller gets the error
    return result;
  }

  async function load(place, withDiagram) {
    const shown = withDiagram
      ? await call("editor/show", { file, within: workflowOf(place) })
      : session.shown;
    const form = await call("editor/form", { file, place });
    if (!form) return load(shown.within, withDiagram);
    const hasNewPicture =
      withDiagram && JSON.stringify(shown.picture) !== JSON.stringify(session.shown?.picture);
    Object.assign(session, { shown, form, selected: place });
    onChange(hasNewPicture);
  }

  return session;
}

const workflowOf = (place) => (typeof place.at(-1) === "number" ? place.slice(0, -2) : place);
