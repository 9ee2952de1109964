// The page's side of an open file. The server holds the document; this sends it edits, in order.

import { call } from "../common/api.js";

export const samePlace = (first, second) => JSON.stringify(first) === JSON.stringify(second);

const workflowOf = (place) => (typeof place.at(-1) === "number" ? place.slice(0, -2) : place);

export class Session {
  selected = []; // the place of a node, an edge, or a workflow: the file's own or an inline subflow
  shown = null; // the diagram, the problems and the state of saving
  form = null;
  #queue = Promise.resolve();
  #draw;

  /** `draw` is called whenever there is something new, and told whether that includes the picture. */
  constructor(file, draw) {
    this.file = file;
    this.#draw = draw;
  }

  select(place) {
    return this.#inTurn(() => this.#load(place, !samePlace(workflowOf(place), this.shown?.within)));
  }

  /** What is added becomes the selection. */
  edit(action, place = [], text = "", target = "") {
    return this.#inTurn(async () => {
      const added = await this.#call("edit", { version: this.shown.version, action, place, text, target });
      const isGone = action === "remove" && samePlace(place, this.selected);
      await this.#load(added ?? (isGone ? this.shown.within : this.selected));
    });
  }

  preview(place, text) {
    return this.#inTurn(async () => {
      this.shown.problems = await this.#call("preview", { place, text });
      this.#draw(false);
    });
  }

  /** False if the file has changed on disk, and so was left alone. */
  save(overwrite = false) {
    return this.#inTurn(async () => {
      const { saved } = await this.#call("save", { version: this.shown.version, overwrite });
      await this.#load(this.selected);
      return saved;
    });
  }

  /** Takes up what another tab or program has done. */
  sync() {
    return this.#inTurn(async () => {
      const status = await this.#call("status");
      if (Object.keys(status).some((key) => status[key] !== this.shown?.[key]))
        await this.#load(this.selected);
    });
  }

  settled() {
    return this.#queue;
  }

  #call(name, parameters) {
    return call(`editor/${name}`, { file: this.file, ...parameters });
  }

  #inTurn(task) {
    const result = this.#queue.then(task);
    this.#queue = result.catch(() => {}); // the caller gets the error
    return result;
  }

  async #load(place, withDiagram = true) {
    const shown = withDiagram ? await this.#call("show", { within: workflowOf(place) }) : this.shown;
    const form = await this.#call("form", { place });
    if (!form) return this.#load(shown.within);
    const hasNewPicture =
      withDiagram && JSON.stringify(shown.picture) !== JSON.stringify(this.shown?.picture);
    Object.assign(this, { shown, form, selected: place });
    this.#draw(hasNewPicture);
  }
}
