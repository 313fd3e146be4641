import {get, wordsOf} from './api.js';
import {h} from './dom.js';
import {counted} from './format.js';
import {hrefOf, remember} from './place.js';
import {shortened} from './text.js';
import {button, field, form, nothing, offerSources, problem, textInput} from './widgets.js';

/** @param {Fields} entry */
function descriptionOf({kind, name, from, to, destination, user, durable, messages}) {
  if (kind === 'object') return h('b', {}, name);
  if (kind === 'route') {
    return [h('a', {href: hrefOf('routes', {route: name})}, name.split(':')[0]), h('span', {}, `${from} → ${to}`)];
  }
  return [
    h('b', {}, shortened(name, 200)),
    h('span', {}, '→ ',
      to ? `${destination} on ${to}` : h('a', {href: hrefOf('queues', {queue: destination})}, destination)),
    h('span', {class: 'muted'},
      [counted(messages, 'message'), user, !durable && 'not durable'].filter(Boolean).join(' · ')),
  ];
}

/** @param {Fields} entry */
function entryItem(entry) {
  return h('li', {class: 'entry'},
    h('span', {class: 'tag'}, entry.kind === 'object' ? 'topic object' : entry.kind),
    descriptionOf(entry),
    h('code', {class: 'muted'}, shortened(entry.topic, 200),
      entry.selector && ` where ${shortened(entry.selector, 500)}`));
}

/**
 * @param {Query} query Of its parent.
 * @param {TopicPage['levels'][0]} branch
 * @param {boolean} opens
 */
function levelItem(query, {level, subscriptions}, opens) {
  const path = query.path === undefined ? level : `${query.path}/${level}`;
  const node = h('details', {open: opens},
    h('summary', {},
      level === ''
        ? h('i', {}, 'empty level')
        : h('code', {class: ['+', '#'].includes(level) && 'wildcard'}, shortened(level, 200)),
      h('span', {class: 'muted'}, counted(subscriptions, 'subscription'))));
  node.addEventListener('toggle', () => grow(node, {...query, path}), {once: true});
  return h('li', {}, node);
}

/**
 * Adds one page of a node's entries or levels to `list`, and a button for the next.
 * @param {HTMLElement} list
 * @param {Query} query
 * @param {TopicPage} page
 * @param {'entries' | 'levels'} kind
 */
function addPage(list, query, page, kind) {
  // An only child opens by itself, so that a search leads straight to what it found.
  const opens = page.levels.length === 1 && page.entries.length === 0;
  list.append(...(kind === 'entries'
    ? page.entries.map(entryItem) : page.levels.map((branch) => levelItem(query, branch, opens))));
  const [key, after] = kind === 'entries' ? ['after_entry', page.next_entry] : ['after_level', page.next_level];
  if (after === null) return;
  const more = h('li', {class: 'more'});
  more.append(button(kind === 'entries' ? 'More subscriptions' : 'More levels', async () => {
    try {
      const next = await get('topic-tree', {...query, [key]: after});
      if (!more.isConnected) return;
      addPage(list, query, next, kind);
      more.nextElementSibling?.setAttribute('tabindex', '-1');
      /** @type {HTMLElement | null} */ (more.nextElementSibling)?.focus();
      more.remove();
    } catch (error) {
      more.append(problem(wordsOf(error)));
    }
  }));
  list.append(more);
}

/**
 * @param {HTMLElement} parent
 * @param {Query} query
 */
async function grow(parent, query) {
  try {
    /** @type {TopicPage} */
    const page = await get('topic-tree', query);
    const [entries, levels] = [h('ul'), h('ul')];
    addPage(entries, query, page, 'entries');
    addPage(levels, query, page, 'levels');
    if (query.path === undefined) parent.append(h('h2', {}, counted(page.subscriptions, 'subscription')));
    parent.append(entries, levels);
    if (page.entries.length + page.levels.length === 0) parent.append(nothing('Nothing subscribes here.'));
  } catch (error) {
    parent.append(problem(wordsOf(error)));
  }
}

/**
 * @param {URLSearchParams} choices
 * @param {Status} status
 * @returns {View}
 */
export function topicsView(choices, status) {
  const contains = textInput(choices.get('contains'),
    {name: 'contains', type: 'search', placeholder: 'A topic, or a piece of a topic or a name'});
  const from = h('select', {name: 'from', onchange: search});
  const card = h('section', {class: 'card padded tree'});
  /** @param {Status} latest */
  const update = (latest) =>
    offerSources(from, latest, choices.get('from'), h('option', {value: ''}, 'Every link and the bus'));

  function search() {
    const query = {contains: contains.value || null, from: from.value || null};
    const root = h('div');
    remember(query);
    card.replaceChildren(root);
    grow(root, query);
  }

  update(status);
  search();
  return {
    element: h('div', {class: 'stack'},
      form(search, field('Search', contains), field('On', from), h('button', {}, 'Search')), card),
    update,
  };
}
