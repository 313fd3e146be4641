// Searches the history, the queues and the dead letters, and shows the way that each message has taken.

import {get, wordsOf} from './api.js';
import {h, patch} from './dom.js';
import {counted, moment} from './format.js';
import {messageLine, valueOf} from './message.js';
import {hrefOf, remember} from './place.js';
import {button, field, form, nothing, outcomeBadge, problem, textInput} from './widgets.js';

const copiesAtOnce = 100;
const outcomes = ['', 'queued', 'delivered', 'dead_lettered', 'dropped'];
/** The name, the label and the placeholder of each field. */
const searchFields = [
  ['correlation_id', 'Correlation id', 'A-0437'], ['id', 'Id', 'As in tb_id'], ['contains', 'Text in the body', ''],
  ['topic', 'Topic', 'orders/#'], ['route', 'Route', 'A mapping or a route'],
  ['since', 'Since', '2h, or 2027-01-31T09:30:00Z'], ['until', 'Until', ''],
];

/** Below its way, a message is shown without what belongs to one copy. */
const withoutRoute = {reason: undefined, mapping: undefined, to: undefined, target: undefined};

/** @param {Message} copy */
function placeOf(copy) {
  if (copy.route === null) return ['on the queue ', h('a', {href: hrefOf('queues', {queue: copy.queue})}, copy.queue)];
  const isLetter = copy.outcome === 'dead_lettered' && copy.queue !== null;
  return ['on ', h('a', {href: hrefOf(isLetter ? 'dead-letters' : 'routes', {route: copy.route})}, copy.route),
    ', for ', h('code', {}, valueOf(copy, 'target', 200)), copy.reason && `: ${copy.reason}`];
}

/** @param {Message[]} copies Of one message and its replays. */
function wayOf(copies) {
  const first = copies.find((copy) => copy.route !== null && !copy.replay_of);
  const steps = copies.flatMap((copy) => [
    ...(copy.replay_of && copy.route ? [{at: copy.received, what: 'replayed', where: ['on ', copy.route]}] : []),
    {at: copy.time, what: copy.outcome, where: placeOf(copy)},
  ]).sort((a, b) => a.at.localeCompare(b.at) || Number(a.what === 'queued') - Number(b.what === 'queued'));
  if (first) {
    const where = [`from ${first.from} at `, h('code', {}, valueOf(first, 'source', 200))];
    steps.unshift({at: first.received, what: 'received', where});
  }
  return h('section', {class: 'card found'},
    h('ol', {class: 'way', 'aria-label': 'Its way'}, steps.map(({at, what, where}) => h('li', {},
      h('time', {datetime: at}, moment(at, true)), outcomeBadge(what), h('span', {}, where)))),
    messageLine({...first ?? copies[0], ...withoutRoute}, null));
}

/** @param {Message[]} copies */
function waysOf(copies) {
  /** @type {Map<string, Message[]>} */
  const byId = new Map();
  for (const copy of copies) {
    const id = copy.replay_of ?? copy.id ?? copy.id_base64;
    byId.set(id, [...byId.get(id) ?? [], copy]);
  }
  return [...byId.values()].map(wayOf);
}

/** @param {Status} status */
function reachOf({routes}) {
  const forgetful = routes.filter((route) => route.history_since === null).length;
  const latest = routes.flatMap((route) => route.history_since ?? []).sort().at(-1);
  return [
    latest && `The history is whole from ${moment(latest)} on. `,
    forgetful > 0 && [`What was delivered on ${counted(forgetful, 'route')} without `, h('code', {}, 'keep'),
      ' cannot be found.'],
  ];
}

/**
 * @param {URLSearchParams} choices
 * @param {Status} status
 * @returns {View}
 */
export function findView(choices, status) {
  const inputs = searchFields.map(([name, , placeholder]) => textInput(choices.get(name), {name, placeholder}));
  const outcome = h('select', {name: 'outcome'}, outcomes.map((value) => (
    h('option', {value, selected: value === choices.get('outcome')}, value.replace('_', '-') || 'Any'))));
  const progress = h('div', {class: 'heading', role: 'status'});
  const reach = h('p', {class: 'muted'});
  const results = h('div', {class: 'stack'});
  let round = 0;

  /**
   * Asks for page after page, until there are enough copies or the search is stopped.
   * @param {Query} query
   * @param {Message[]} copies Those found so far.
   * @param {string | null} start The cursor to go on from.
   */
  async function searchOn(query, copies, start) {
    let cursor = start;
    const mine = ++round;
    const enough = copies.length + copiesAtOnce;
    const report = (isStopped = false) => {
      round += 1;
      const found = `${counted(copies.length, 'copy', 'copies')} found`;
      const isWhole = cursor === null && !isStopped;
      patch(progress, h('b', {}, isWhole ? `${found}.` : `${found} so far.`),
        !isWhole && button('Search on', () => searchOn(query, copies, cursor)));
      if (isWhole && copies.length === 0) results.replaceChildren(nothing('No copy is found.'));
    };
    /** @param {string} words */
    const showProgress = (words) => patch(progress, h('span', {}, words), button('Stop', () => report(true)));
    const nextPage = () => get('find', {...query, cursor, limit: enough - copies.length});
    showProgress('Searching…');
    try {
      do {
        const page = await nextPage();
        if (mine !== round) return;
        cursor = page.next;
        copies.push(...page.messages);
        if (page.messages.length > 0) results.replaceChildren(...waysOf(copies));
        showProgress(`Searching the ${page.progress.part}: ${page.progress.percent}%`);
      } while (cursor !== null && copies.length < enough);
      report();
    } catch (error) {
      if (mine === round) patch(progress, problem(wordsOf(error)));
    }
  }

  function search() {
    const query = Object.fromEntries([...inputs, outcome].map(({name, value}) => (
      [name, (name === 'contains' ? value : value.trim()) || null])));
    remember(query);
    results.replaceChildren();
    searchOn(query, [], null);
  }

  /** @param {Status} latest */
  const update = (latest) => patch(reach, reachOf(latest));
  update(status);
  if ([...choices.keys()].length > 0) search();
  return {
    element: h('div', {class: 'stack'},
      h('section', {class: 'card padded stack'},
        form(search, searchFields.map(([, label], index) => field(label, inputs[index])), field('Outcome', outcome),
          h('button', {class: 'primary'}, 'Find')),
        reach),
      progress, results),
    update,
    close() {
      round += 1;
    },
  };
}
