// Element helpers. Text is always inserted as text nodes, so it is never parsed as HTML.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

export const getElement = (id) => document.getElementById(id);

export function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function createButton(label, onclick, className = "") {
  return createElement("button", { type: "button", className, onclick }, label);
}

/** `icon` selects the symbol `#ICON-icon` of index.html. */
export function createIconButton(icon, label, onclick) {
  const [svg, use] = ["svg", "use"].map((tag) => document.createElementNS(SVG_NAMESPACE, tag));
  use.setAttribute("href", `#${icon}-icon`);
  svg.append(use);
  return Object.assign(createButton(svg, onclick, "icon"), { title: label, ariaLabel: label });
}

export function createSpinner() {
  return createElement("span", { className: "spinner", role: "img", ariaLabel: "Translating" });
}
