import {confirmed, perform} from './actions.js';
import {get, post, wordsOf} from './api.js';
import {h, patch} from './dom.js';
import {count, counted} from './format.js';
import {MessageList, pageSize} from './message_list.js';
import {deadLettersIn} from './monitor.js';
import {remember} from './place.js';
import {hasRole} from './session.js';
import {shortened} from './text.js';
import {Pages, button, field, form, nothing, problem, table, textInput} from './widgets.js';

// The summary's name for all that it has no room to tell apart.
const remainingReasons = '(other reasons)';
// Counting more than this each second would be a burden to the gateway.
const mostFollowed = 10000;

/** @typedef {{route: string | null, reason: string | null}} Filter */

/**
 * @param {Query} which
 * @param {string} words For them.
 * @returns {Promise<boolean>} Whether the operator went ahead.
 */
async function retry(which, words) {
  const consequence = 'What fails again comes back to the dead letters.';
  if (!await confirmed(`Retry ${words}?`, consequence, 'Retry', false)) return false;
  await perform(async () => {
    const {retried, kept, why} = await post('dead-letters/retry', which);
    if (kept > 0) throw new Error(`Retried ${count(retried)} and kept ${count(kept)}: ${why.join('; ')}`);
    return `Retried ${counted(retried, 'dead letter')}.`;
  });
  return true;
}

/**
 * @param {Query} which
 * @param {string} words For them.
 * @returns {Promise<boolean>} Whether the operator went ahead.
 */
async function purge(which, words) {
  const more = which.id ? '' : ' That includes those on other pages. Any that came after this list was loaded stay.';
  if (!await confirmed(`Purge ${words}?`, `What is purged is gone for good.${more}`, 'Purge', true)) return false;
  await perform(async () => `Purged ${counted((await post('dead-letters/purge', which)).purged, 'dead letter')}.`);
  return true;
}

/**
 * @param {Filter} filter
 * @param {number} total
 */
function describe({route, reason}, total) {
  const ofReason = reason ? ` whose reason contains “${shortened(reason, 120)}”` : '';
  return `${counted(total, 'dead letter')}${route ? ` of ${route}` : ''}${ofReason}`;
}

/**
 * @param {URLSearchParams} choices
 * @param {Status} status
 * @returns {View}
 */
export function deadLettersView(choices, status) {
  const route = textInput(choices.get('route'), {name: 'route', placeholder: 'A mapping or a route'});
  const reason = textInput(choices.get('reason'), {name: 'reason', placeholder: 'A piece of the reason'});
  /** @type {Filter} That of the list, whatever has been typed since. */
  let filter = {route: null, reason: null};
  /** @type {{total: number, groups: {route: string, reason: string, count: number}[]}} */
  let summary = {total: 0, groups: []};
  /** What the list shows, and so what the buttons act on: how many letters match, and the last one's id. */
  let listed = {total: 0, through: 0};
  let depth = deadLettersIn(status);
  let deadLettered = status.counters.dead_lettered;
  let isStale = false;
  let round = 0;
  let finishedRound = 0;
  const groups = h('section', {class: 'card'}, nothing('Loading…'));
  const heading = h('div', {class: 'heading padded'});
  const pages = new Pages(8, drawGroups);
  const list = new MessageList(async (cursor) => {
    const query = {...filter, ...cursor, through: listed.through, limit: pageSize};
    const {messages, next} = await get('dead-letters', query);
    return {messages, next: next === null ? null : {after: next}};
  }, ({sequence}) => changes({id: sequence}, 'this dead letter', ''));

  /**
   * @param {Query} which
   * @param {string} words
   * @param {string} suffix Of the buttons.
   */
  function changes(which, words, suffix) {
    /** @param {typeof retry} change */
    const run = (change) => async () => {
      if (await change(which, words)) await reload();
    };
    return [button(`Retry${suffix}`, run(retry)),
      hasRole('admin') && button(`Purge${suffix}`, run(purge), {class: 'risky'})];
  }

  function isFiltered() {
    return Boolean(filter.route || filter.reason);
  }

  function drawHeading() {
    const which = {...(isFiltered() ? filter : {all: true}), through: listed.through};
    patch(heading,
      h('h2', {}, isFiltered() ? 'Those that match, oldest first' : 'All, oldest first'),
      h('div', {class: 'buttons'},
        button(depth === summary.total ? 'Refresh' : `Refresh: now ${count(depth)}`, () => reload()),
        listed.total > 0 && changes(which, describe(filter, listed.total), isFiltered() ? ' these' : ' all')));
  }

  function drawGroups() {
    /** @param {typeof summary.groups[0]} group */
    const show = (group) => {
      route.value = group.route;
      reason.value = group.reason === remainingReasons ? '' : group.reason;
      applyFilter().then(() => heading.scrollIntoView());
    };
    patch(groups, summary.total === 0 ? nothing('There are no dead letters.') : pages.show(summary.groups, (some) => (
      table('Dead letters by route and reason', some, (group) => `${group.route} ${group.reason}`, [
        {title: 'Route', cell: (group) => group.route || h('span', {class: 'muted'}, 'none')},
        {title: 'Count', kind: 'number', cell: (group) => count(group.count)},
        {title: 'Reason', kind: 'wide', cell: (group) => shortened(group.reason, 500)},
        {title: 'Action', kind: 'action', cell: (group) => hasRole('operator') && button('Show', () => show(group))},
      ]))));
  }

  async function reload(cursors = list.cursors) {
    const mine = ++round;
    isStale = false;
    try {
      const all = await get('dead-letters/summary');
      const matching = isFiltered() ? await get('dead-letters/summary', {...filter, through: all.through}) : all;
      if (mine !== round) return;
      [summary, listed, depth] = [all, matching, all.total];
      if (hasRole('operator')) await list.load(cursors);
      drawGroups();
      drawHeading();
    } catch (error) {
      patch(groups, problem(wordsOf(error)));
    } finally {
      if (mine === round) finishedRound = mine;
    }
  }

  function applyFilter() {
    filter = {route: route.value.trim() || null, reason: reason.value || null};
    remember(filter);
    return reload([{}]);
  }

  function clearFilter() {
    route.value = '';
    reason.value = '';
    applyFilter();
  }

  applyFilter();
  return {
    element: h('div', {class: 'stack'},
      groups,
      hasRole('operator') && [
        form(applyFilter, field('Route', route), field('Reason', reason), h('button', {}, 'Filter'),
          button('Clear', clearFilter)),
        h('section', {class: 'card'}, heading, list.element),
      ]),
    update(latest) {
      if (depth !== deadLettersIn(latest) || deadLettered !== latest.counters.dead_lettered) isStale = true;
      depth = deadLettersIn(latest);
      deadLettered = latest.counters.dead_lettered;
      drawHeading();
      const isInUse = list.isBeingRead() || document.querySelector('dialog') !== null;
      if (isStale && finishedRound === round && depth <= mostFollowed && !isInUse) reload();
    },
  };
}
