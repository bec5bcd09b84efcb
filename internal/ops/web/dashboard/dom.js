// Everything on the page is built here, and strings become only text nodes: keys and names are
// users' own, and may hold markup.

export const byID = (id) => document.getElementById(id);

// el builds an element from "tag.class.class" and its children, leaving out false and null.
export function el(spec, ...children) {
  const [tag, ...classes] = spec.split('.');
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(' ');
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat(Infinity).filter((child) => child !== false && child != null);

export function link(href, ...children) {
  return Object.assign(el('a', children), { href });
}

// bar shows a share from 0 to 1.
export function bar(share, colour = '') {
  const fill = el('span');
  Object.assign(fill.style, { width: `${Math.round(100 * share)}%`, background: colour });
  return el('span.bar', fill);
}

// table takes rows of cells. A column whose name starts with # holds numbers.
export function table(columns, rows) {
  const cell = (tag) => (content, i) => el(columns[i].startsWith('#') ? `${tag}.number` : tag, content);
  return el('table',
    el('thead', el('tr', columns.map((name) => name.replace('#', '')).map(cell('th')))),
    el('tbody', rows.map((row) => el('tr', row.map(cell('td'))))));
}

// show makes these the children of parent. It changes only what differs, so that focus, a selection
// and a click that is under way outlast each refresh.
export function show(parent, ...children) {
  const wanted = [...el('div', children).childNodes];
  wanted.forEach((child, i) => {
    const old = parent.childNodes[i];
    if (!old) {
      parent.append(child);
    } else if (old.isEqualNode(child)) {
      return;
    } else if (old instanceof Element && old.cloneNode().isEqualNode(child.cloneNode())) {
      show(old, ...child.childNodes);
    } else {
      old.replaceWith(child);
    }
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}
