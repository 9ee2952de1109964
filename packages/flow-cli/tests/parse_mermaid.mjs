// Reads a JSON list of flowcharts, and prints the labels and edges that Mermaid's parser finds in each.
import { readFileSync } from "node:fs";
import { JSDOM } from "jsdom";

globalThis.window = new JSDOM("").window;
globalThis.document = window.document;
const { default: mermaid } = await import("mermaid");

// The parser holds `#35;` in a private spelling until it draws.
const shown = (label) => {
  const element = document.createElement("div");
  element.innerHTML = label.replaceAll(/<br\s*\/?>/g, "\n").replaceAll("ﬂ°°", "&#").replaceAll("¶ß", ";");
  return element.textContent;
};

const results = [];
for (const text of JSON.parse(readFileSync(0, "utf8"))) {
  const { diagramType } = await mermaid.parse(text);
  if (!mermaid.mermaidAPI) {
    results.push(diagramType); // later versions no longer show what they parsed
    continue;
  }
  const { db } = await mermaid.mermaidAPI.getDiagramFromText(text);
  const labels = new Map([...db.getVertices()].map(([id, vertex]) => [id, shown(vertex.text)]));
  const edges = db.getEdges().map((edge) => [labels.get(edge.start), labels.get(edge.end), shown(edge.text)]);
  results.push({ nodes: [...labels.values()], edges });
}
console.log(JSON.stringify(results));
