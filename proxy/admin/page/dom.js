// Names and reasons come from clients and backends, so they enter the page only as text nodes.

/** @typedef {Node | string} Content */

/** @type {(id: string) => HTMLElement} */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {(tag: string, className: string, ...children: Content[]) => HTMLElement} */
export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

/** @type {(text: string) => HTMLElement} */
export const note = (text) => element('p', 'muted', text);

/** @type {(text: string, tone: string) => HTMLElement} */
export const pill = (text, tone) => element('span', `pill ${tone}`, text);

/**
 * @template Row
 * @typedef {[heading: string, className: string, cell: (row: Row, index: number) => Content | Content[]]} Column
 */

/** @type {<Row>(rows: Row[], keyOf: (row: Row) => string, columns: Column<Row>[], whenEmpty: string) => HTMLElement} */
export function table(rows, keyOf, columns, whenEmpty) {
  if (rows.length === 0) return note(whenEmpty);
  const head = columns.map(([heading, className]) => element('th', className, heading));
  const body = rows.map((row, index) => {
    const line = element('tr', '', ...columns.map(([heading, className, content]) => {
      const cell = element('td', className, ...[content(row, index)].flat());
      cell.dataset.heading = heading;  // shown on a narrow screen
      return cell;
    }));
    line.dataset.key = keyOf(row);
    return line;
  });
  return element('table', '',
    element('thead', '', element('tr', '', ...head)), element('tbody', '', ...body));
}

/** @type {(node: Node) => boolean} */
function isSelected(node) {
  const selection = getSelection();
  return selection !== null && !selection.isCollapsed && selection.containsNode(node, true);
}

/** @type {(node: Node) => string} */
const identity = (node) => node instanceof HTMLElement && node.dataset.key || node.nodeName;

/** @type {(node: Node, fresh: Node) => Node} */
function update(node, fresh) {
  if (node instanceof Element && fresh instanceof Element) {
    for (const name of node.getAttributeNames()) {
      // Only the reader opens and closes details.
      if (!fresh.hasAttribute(name) && name !== 'open') node.removeAttribute(name);
    }
    for (const {name, value} of fresh.attributes) {
      if (node.getAttribute(name) === value) continue;
      // The content policy allows styles only this way.
      if (name === 'style' && node instanceof HTMLElement) node.style.cssText = value;
      else node.setAttribute(name, value);
    }
    show(node, ...fresh.childNodes);
  } else if (node.nodeValue !== fresh.nodeValue) {
    node.nodeValue = fresh.nodeValue;
  }
  return node;
}

/**
 * Changes only the nodes that differ, and moves none that is selected, so a selection survives.
 * @type {(parent: Element, ...children: Content[]) => void}
 */
export function show(parent, ...children) {
  /** @type {Node[]} */
  const spare = [...parent.childNodes];
  const wanted = children.map((child) => {
    const fresh = typeof child === 'string' ? new Text(child) : child;
    const match = spare.findIndex((node) => identity(node) === identity(fresh));
    return match < 0 ? fresh : update(spare.splice(match, 1)[0], fresh);
  });
  for (const node of spare) parent.removeChild(node);
  let next = /** @type {Node | null} */ (parent.firstChild);
  for (const node of wanted) {
    if (node === next || (node.parentNode === parent && isSelected(node))) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}
