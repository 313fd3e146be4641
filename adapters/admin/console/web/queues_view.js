import {get, queryText} from './api.js';
import {chart} from './chart.js';
import {h, patch} from './dom.js';
import {count, counted, duration} from './format.js';
import {MessageList, pageSize} from './message_list.js';
import {deadLetterQueue} from './monitor.js';
import {hrefOf, remember} from './place.js';
import {hasRole} from './session.js';
import {anyContains} from './text.js';
import {Pages, button, field, form, nothing, table, textInput} from './widgets.js';

/**
 * @param {string} queue
 * @param {Query} cursor
 */
async function browsePage(queue, cursor) {
  /** @type {(from: Query, limit: number) => Promise<Message[]>} */
  const browse = async (from, limit) =>
    (await get(`queues/${encodeURIComponent(queue)}/messages`, {...from, limit})).messages;
  const messages = await browse(cursor, pageSize);
  const last = messages.at(-1);
  const next = last && {after: last.sequence, after_priority: last.priority};
  // Large messages end a page early, so its length does not say whether more follow.
  return {messages, next: next && (await browse(next, 1)).length > 0 ? next : null};
}

/** @param {Query} query */
async function findPage(query) {
  const {messages, next} = await get('find', {...query, limit: pageSize});
  return {messages, next: next === null ? null : {cursor: next}};
}

/**
 * The search and the page are in the address, so that they outlast a reload.
 * @param {string} queue
 * @param {URLSearchParams} choices
 * @param {HTMLElement} total
 */
function messagesOf(queue, choices, total) {
  const inputs = ['contains', 'correlation_id'].map((name) => textInput(choices.get(name), {name, type: 'search'}));
  /** @type {Query} That of the list, whatever has been typed since. */
  let filter = {};
  const isFiltered = () => Object.values(filter).some(Boolean);
  const title = h('h2');
  const list = new MessageList((cursor) => (
    isFiltered() ? findPage({queue, ...filter, ...cursor}) : browsePage(queue, cursor)));
  list.onPage = (cursors) =>
    remember({queue, ...filter, page: cursors.slice(1).map((cursor) => queryText(cursor).slice(1))});

  /** @param {string[]} pages */
  function search(pages) {
    filter = Object.fromEntries(inputs.map(({name, value}) => [name, value || null]));
    patch(title, isFiltered() ? 'Those that match, oldest first' : 'Messages, in the order of delivery');
    list.load([{}, ...pages.map((page) => Object.fromEntries(new URLSearchParams(page)))]);
  }

  search(choices.getAll('page'));
  return [
    form(() => search([]), field('Text in the body', inputs[0]), field('Correlation id', inputs[1]),
      h('button', {}, 'Search')),
    h('section', {class: 'card'},
      h('div', {class: 'heading padded'}, title, total, button('Refresh', () => list.load())),
      list.element),
  ];
}

/**
 * @param {string} queue
 * @param {URLSearchParams} choices
 * @returns {View}
 */
function oneQueue(queue, choices) {
  const [depth, total] = [h('div'), h('span', {class: 'muted total'})];
  return {
    element: h('div', {class: 'stack'},
      h('p', {}, h('a', {href: hrefOf('queues')}, 'Every queue'), ' / ', h('code', {}, queue)),
      depth,
      hasRole('operator') && messagesOf(queue, choices, total)),
    update({queues}) {
      patch(total, `${counted(queues.find(({name}) => name === queue)?.depth ?? 0, 'message')} on the queue`);
      patch(depth, chart('Depth', [{name: 'queued', valueOf: (sample) => sample.depths.get(queue) ?? 0}], count));
    },
  };
}

/** @param {Status['queues']} queues */
function queueTable(queues) {
  /** @param {string} queue */
  const placeOf = (queue) => (queue === deadLetterQueue ? hrefOf('dead-letters') : hrefOf('queues', {queue}));
  return table('Queues', queues, (queue) => queue.name, [
    {title: 'Queue', cell: ({name}) => h('a', {href: placeOf(name)}, name)},
    {title: 'Depth', kind: 'number', cell: (queue) => count(queue.depth)},
    {title: 'Oldest', kind: 'number', cell: ({oldest_age_seconds: age}) => (age === null ? '–' : duration(age))},
  ]);
}

/**
 * @param {URLSearchParams} choices
 * @param {Status} status
 * @returns {View}
 */
function allQueues(choices, status) {
  const filter = textInput(choices.get('filter'),
    {name: 'filter', type: 'search', placeholder: 'A piece of a name', oninput: choose});
  const card = h('section', {class: 'card'});
  const pages = new Pages(50, draw);

  function choose() {
    remember({filter: filter.value || null});
    draw();
  }

  function draw() {
    const queues = status.queues.filter((queue) => anyContains([queue.name], filter.value));
    patch(card, queues.length === 0 ? nothing('No such queues.') : pages.show(queues, queueTable));
  }

  return {
    element: h('div', {class: 'stack'}, form(choose, field('Filter', filter)), card),
    update(latest) {
      status = latest;
      draw();
    },
  };
}

/**
 * @param {URLSearchParams} choices
 * @param {Status} status
 */
export function queuesView(choices, status) {
  const queue = choices.get('queue');
  return queue ? oneQueue(queue, choices) : allQueues(choices, status);
}
