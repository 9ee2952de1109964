// Builds and updates elements. Strings only ever become text nodes and attribute values, never markup.

const SVG = "http://www.w3.org/2000/svg";

/**
 * `h("a", {href, onclick}, "text", [more])`; children that are null or false are left out. Two attributes guide
 * `render`: a `key` tells siblings apart, and an element with `keep` is left alone while its key is the same.
 */
export const h = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS(SVG, tag), attributes, children);

function fill(element, attributes, children) {
  element.handlers = {};
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (value == null || value === false) continue;
    if (name.startsWith("on")) element[name] = element.handlers[name] = value;
    else if (name === "key" || name === "keep") element[name] = value;
    else if (name === "style")
      element.style.cssText = value; // the content security policy bars the attribute
    else element.setAttribute(name, value === true && !name.startsWith("aria-") ? "" : value);
  }
  for (const child of nodesOf(children)) element.append(child);
  if (attributes?.value != null) element.value = attributes.value;
  return element;
}

function nodesOf(children) {
  const present = children.flat(Infinity).filter((child) => child != null && child !== false && child !== "");
  return present.map((child) => (child instanceof Node ? child : document.createTextNode(child)));
}

/** Makes `parent` hold `children`, changing only what differs, so focus, selection and scrolling survive. */
export function render(parent, ...children) {
  const fresh = nodesOf(children);
  const identity = (node) => `${node.nodeName} ${node.key ?? ""}`;
  const spare = Map.groupBy([...parent.childNodes].reverse(), identity);
  const wanted = fresh.map((node) => update(spare.get(identity(node))?.pop(), node));
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function update(node, fresh) {
  if (!node || node === fresh) return fresh;
  if (node instanceof Text) {
    if (!fresh.data.startsWith(node.data)) node.data = fresh.data;
    else if (fresh.length > node.length) node.appendData(fresh.data.slice(node.length));
  } else if (!node.keep) {
    const value = fresh.value;
    copyAttributes(node, fresh);
    for (const name in { ...node.handlers, ...fresh.handlers }) node[name] = fresh.handlers[name] ?? null;
    node.handlers = fresh.handlers;
    render(node, [...fresh.childNodes]);
    // A control says that it `isBeingEdited` for as long as it holds text that the server does not have.
    if (fresh.hasAttribute("value") && !node.isBeingEdited && node.value !== value) node.value = value;
  }
  return node;
}

function copyAttributes(node, fresh) {
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === node.getAttribute(name)) continue; // the user opens and closes
    if (value === null) node.removeAttribute(name);
    else if (name === "style") node.style.cssText = value;
    else node.setAttribute(name, value);
  }
}

export const classes = (...names) => names.filter(Boolean).join(" ");
