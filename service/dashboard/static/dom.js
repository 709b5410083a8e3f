// Building elements. Strings only ever become text nodes, so no id or name can turn into markup.

/** `element("a.back", {href}, "text")`: a tag with classes, then properties if any, then children. */
export function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  if (children[0]?.constructor === Object) Object.assign(made, children.shift());
  made.append(...present(children));
  return made;
}

const present = (children) => children.flat().filter((child) => child || child === 0);

/** Replace a parent's children unless they are the same, so that a refresh keeps the reader's selection. */
export function fill(parent, ...children) {
  const fresh = parent.cloneNode();
  fresh.append(...present(children));
  if (!fresh.isEqualNode(parent)) parent.replaceChildren(...fresh.childNodes);
}

export const card = (title, explanation, ...children) =>
  element("section.card", element("h2", title), explanation && element("p.muted", explanation), ...children);

export const badge = (status) => element(`span.badge.${status}`, status);

export function choice(label, options, chosen, onChoice) {
  const items = options.map(([value, text]) => new Option(text, value, false, value === chosen));
  return element("select", { ariaLabel: label, onchange: (event) => onChoice(event.target.value) }, items);
}
