import {get, wordsOf} from './api.js';
import {h, patch} from './dom.js';
import {moment} from './format.js';
import {shortened} from './text.js';
import {badge, button, nothing, pager, problem, table} from './widgets.js';

const entriesPerPage = 50;
const mostDetailLines = 20;

/** @param {Fields} entry */
function detailOf({target, detail}) {
  /** @type {string[]} */
  const lines = detail.split('\n').filter(Boolean);
  return [
    target && h('p', {}, h('code', {}, target)),
    lines.slice(0, mostDetailLines).map((line) => h('p', {}, shortened(line, 500))),
    lines.length > mostDetailLines && h('p', {class: 'muted'}, h('code', {}, 'topicbridge audit'), ' shows the rest.'),
  ];
}

/** @param {Fields[]} entries */
function auditTable(entries) {
  return table('Audit trail', entries, (entry) => String(entries.indexOf(entry)), [
    {title: 'Time', cell: ({time}) => h('time', {datetime: time}, moment(time))},
    {title: 'User', cell: (entry) => entry.user},
    {title: 'From', cell: (entry) => entry.from},
    {title: 'Action', cell: ({action, refused}) => [action, ' ', refused && badge({tone: 'bad', word: 'refused'})]},
    {title: 'Details', kind: 'wide', cell: detailOf},
  ]);
}

/** @returns {View} */
export function auditView() {
  const list = h('div', {}, nothing('Loading…'));
  let round = 0;

  /** @param {(string | null)[]} cursors Of each page up to the wanted one. */
  async function load(cursors) {
    const mine = ++round;
    const shown = await get('audit', {cursor: cursors.at(-1), limit: entriesPerPage}).then(({entries, next}) => [
      entries.length === 0 ? nothing('Nothing has been changed or refused yet.') : auditTable(entries),
      pager(`Page ${cursors.length}`, cursors.length > 1 && (() => load(cursors.slice(0, -1))),
        next !== null && (() => load([...cursors, next]))),
    ], (error) => problem(wordsOf(error)));
    if (mine === round) patch(list, shown);
  }

  load([null]);
  return {
    element: h('section', {class: 'card'},
      h('div', {class: 'heading padded'}, h('h2', {}, 'Changes and refused attempts, newest first'),
        button('Refresh', () => load([null]))),
      list),
    update() {},
  };
}
