// morph makes a live element look like a freshly rendered one by changing as little as it can, so that
// focus, scrolling, selections, typed text and open folds all stay as they are.
'use strict';

function morph(live, fresh) {
  if (live.nodeType !== Node.ELEMENT_NODE) {
    if (live.nodeValue !== fresh.nodeValue) live.nodeValue = fresh.nodeValue;
    return;
  }
  if (live.hasAttribute('data-keep') || live.isEqualNode(fresh)) return;

  // Folds are the reader's to open and close, but one that has just become important opens.
  if (fresh.hasAttribute('data-leads') && !live.hasAttribute('data-leads')) live.open = true;
  for (const name of new Set([...live.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === 'open') continue;
    const value = fresh.getAttribute(name);
    if (value === null) live.removeAttribute(name);
    else if (value !== live.getAttribute(name)) live.setAttribute(name, value);
  }

  // An element with an id is matched by it, and any other node by its place. A form is only ever
  // matched with one that does the same thing.
  const identity = (node) => `${node.nodeName} ${node.getAttribute?.('id')} ${node.getAttribute?.('action')}`;
  const spare = Map.groupBy(live.childNodes, identity);
  const pairs = [...fresh.childNodes].map((node) => [spare.get(identity(node))?.shift(), node]);
  for (const node of [...spare.values()].flat()) node.remove();

  let place = live.firstChild;
  for (const [kept, node] of pairs) {
    if (kept) morph(kept, node);
    if (kept && kept === place) place = place.nextSibling;
    else live.insertBefore(kept ?? node, place);
  }
}
