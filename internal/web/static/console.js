// Keeps a page live. Every page and form also works without it.
'use strict';

(() => {
  const $ = (selector) => document.querySelector(selector);
  const app = $('#app:not([data-still])');
  if (!app) return;
  const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

  // Refreshing: the page is fetched again and morphed in, one fetch at a time.

  let wanted = false;
  let refreshing = null;
  let drawnAt = Date.now();

  function refresh() {
    wanted = true;
    refreshing ??= (async () => {
      while (wanted) {
        wanted = false;
        await redraw();
        if (wanted) await pause(300);
      }
      refreshing = null;
    })();
  }

  async function redraw() {
    try {
      const address = location.pathname + location.search;
      const response = await fetch(address, { signal: AbortSignal.timeout(15000) });
      if (response.status === 401) return offline('You have been signed out. Reload the page to sign in.');
      if (!response.ok) throw new Error(response.statusText);
      const page = new DOMParser().parseFromString(await response.text(), 'text/html');
      const focused = document.activeElement;
      morph(app, page.querySelector('#app'));
      if (focused !== document.activeElement && focused.isConnected) focused.focus({ preventScroll: true });
      document.title = page.title;
      drawnAt = Date.now();
      restoreDrafts();
      guardProposal();
      showSuspect();
      tick();
      offline('');
    } catch {
      offline('Not connected, so this page may be out of date. Trying again…');
    }
  }

  function offline(message) {
    if ($('#offline').textContent !== message) $('#offline').textContent = message;
  }

  // Drafts: what was typed comes back if its field leaves the page and returns.

  const drafts = new Map();

  function restoreDrafts() {
    for (const [id, value] of drafts) {
      const field = document.getElementById(id);
      if (field && field.value !== value) field.value = value;
    }
  }

  // The stream: each event is a reason to refresh, and on an incident also an item of its feed.

  let source = null;
  let heardAt = 0;
  const stream = app.dataset.stream && new URL(app.dataset.stream, location.href);

  function listen() {
    source?.close();
    source = null;
    // A hidden tab lets go, as a browser allows only six connections to a server.
    if (!stream || document.hidden) return;
    heardAt = Date.now();
    source = new EventSource(stream);
    source.addEventListener('beat', () => { heardAt = Date.now(); });
    source.onerror = refresh;
    source.onmessage = (event) => {
      stream.searchParams.set('after', event.lastEventId);
      $('#feed')?.insertAdjacentHTML('afterbegin', event.data);
      refresh();
    };
  }

  document.addEventListener('visibilitychange', () => {
    listen();
    if (!document.hidden) refresh();
  });

  // A browser reconnects by itself only after some failures, and never notices a line that went dead.
  setInterval(() => {
    if (document.hidden) return;
    if (source?.readyState === EventSource.CLOSED || Date.now() - heardAt > 25000) listen();
    if ($('#offline').textContent || Date.now() - drawnAt > Math.max(5000, 20000 / app.dataset.speed)) refresh();
  }, 2000);

  // Countdowns follow the server's clock.

  function tick() {
    const now = Number(app.dataset.now) + (Date.now() - drawnAt) * app.dataset.speed;
    for (const time of document.querySelectorAll('[data-until]')) {
      const s = Math.max(0, Math.round((time.dataset.until - now) / 1000));
      const [h, m] = [Math.floor(s / 3600), Math.floor(s / 60) % 60];
      time.textContent = h ? `in ${h}h ${m}m` : `in ${m}m ${String(s % 60).padStart(2, '0')}s`;
    }
  }

  // A graph wider than the screen opens on its suspect, and is then the reader's to scroll.

  let centred = null;

  function showSuspect() {
    const suspect = $('.node.suspect');
    const view = suspect?.closest('.scrolls');
    if (!view || view === centred) return;
    centred = view;
    const middle = (element) => (({ left, right }) => (left + right) / 2)(element.getBoundingClientRect());
    view.scrollLeft += middle(suspect) - middle(view);
  }

  // The proposal: one that replaces another cannot be decided until the reader says that they saw the
  // change, and the first one cannot take a click that was already on its way.

  const shown = () => $('#decide') && { hash: $('#decide').dataset.hash, action: $('#action').textContent };
  let read = shown();
  let steadyAt = 0;

  function guardProposal() {
    const current = shown();
    if (!current) return;
    if (!read) {
      read = current;
      steadyAt = Date.now() + 800;
      setTimeout(guardProposal, 850);
    }
    const replaced = current.hash !== read.hash;
    $('#decide').disabled = replaced || Date.now() < steadyAt;
    $('#replaced').hidden = !replaced;
    $('#replaced span').textContent = read.action;
  }

  // Forms.

  async function post(form, onText) {
    const response = await fetch(form.getAttribute('action'), {
      method: 'POST', headers: { Accept: 'text/plain' }, body: new URLSearchParams(new FormData(form)),
    });
    if (!response.ok) throw new Error(await response.text());
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let piece; !(piece = await reader.read()).done;) onText?.(piece.value);
  }

  async function ask(form) {
    const pending = $('#pending');
    const [question, answer] = pending.children;
    question.textContent = form.dataset.ask || form.elements.text.value;
    answer.textContent = '';
    pending.hidden = false;
    pending.scrollIntoView({ block: 'nearest' });
    try {
      await post(form, (text) => answer.append(text));
      refresh();
      await refreshing;
      $('#exchanges')?.scrollTo(0, 0);
    } finally {
      pending.hidden = true;
    }
  }

  // A form is not sent twice at once, and questions from different forms wait their turn.
  const busy = new Set();
  let asking = Promise.resolve();

  addEventListener('submit', async (event) => {
    const form = event.target;
    if (!form.matches('[data-post], [data-ask], [data-filter]')) return;
    event.preventDefault();
    if (form.matches('[data-filter]')) return filter(form);
    if (busy.has(form)) return;
    busy.add(form);
    form.ariaBusy = 'true';
    $('#toast').textContent = '';
    const sent = [...form.querySelectorAll('[id]')].filter((field) => drafts.has(field.id)).map((field) => [field, field.value]);
    try {
      if (form.matches('[data-ask]')) await (asking = Promise.allSettled([asking]).then(() => ask(form)));
      else await post(form);
      for (const [field, value] of sent) {
        if (field.value !== value) continue; // The next question is already being typed.
        drafts.delete(field.id);
        if (field.matches('input')) field.value = field.defaultValue;
      }
      form.closest('.fold')?.removeAttribute('open');
    } catch (error) {
      $('#toast').textContent = error instanceof TypeError ? 'The connection was lost. Check whether it took effect before you try again.' : error.message;
    }
    busy.delete(form);
    form.ariaBusy = null;
    refresh();
  });

  function filter(form) {
    const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
    history.replaceState(null, '', query.size ? `?${query}` : location.pathname);
    refresh();
  }

  addEventListener('input', ({ target }) => {
    if (target.form?.matches('[data-filter]')) filter(target.form);
    else if (target.id) drafts.set(target.id, target.value);
  });

  addEventListener('click', ({ target }) => {
    if (target.closest('#toast')) $('#toast').textContent = '';
    if (!target.closest('#replaced button')) return;
    read = shown();
    guardProposal();
    $('#reject summary').focus();
  });

  // Keys: / goes to the search or the question, and j and k move through a list. None decides anything.

  addEventListener('keydown', (event) => {
    if (event.key === 'Escape') $('#toast').textContent = '';
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches('input, select')) return;
    const rows = [...document.querySelectorAll('[data-row]')];
    const at = rows.indexOf(document.activeElement);
    const next = { '/': $('#search, #question'), j: rows[at + 1], k: rows[at - 1] }[event.key];
    if (!next) return;
    event.preventDefault();
    next.focus();
  });

  listen();
  showSuspect();
  tick();
  setInterval(tick, 1000);
})();
