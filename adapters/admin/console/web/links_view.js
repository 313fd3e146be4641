import {h, patch} from './dom.js';
import {count, counted, rate} from './format.js';
import {healthOfLink} from './health.js';
import {hrefOf} from './place.js';
import {badge, nothing, table} from './widgets.js';

const mostRemovals = 5;

/** @param {Link} link */
function remarksOn({error, last_error: lastError, notices, pending_removals: removals, lag}) {
  return [
    error && h('p', {}, error),
    lastError && !error.includes(lastError) && h('p', {class: 'muted'}, `Last error: ${lastError}`),
    Number(lag) > 0 && h('p', {}, `Its broker has ${counted(Number(lag), 'more record')} to be read.`),
    notices.map((notice) => h('p', {class: 'muted'}, notice)),
    removals.slice(0, mostRemovals).map((removal) => h('p', {}, 'Yet to be removed: ', h('code', {}, removal))),
    removals.length > mostRemovals && h('p', {}, `and ${count(removals.length - mostRemovals)} more`),
  ];
}

/** @returns {View} */
export function linksView() {
  const element = h('section', {class: 'card'});
  return {
    element,
    update({links, routes}) {
      /** @type {(link: Link, end: 'from' | 'to', amount: 'rate' | 'depth') => number} */
      const total = (link, end, amount) =>
        routes.reduce((sum, route) => sum + (route[end] === link.name ? route[amount] : 0), 0);
      patch(element, links.length === 0 ? nothing('There are no links.') : table('Links', links, (link) => link.name, [
        {title: 'Link', cell: ({name}) => h('a', {href: hrefOf('routes', {link: name})}, name)},
        {title: 'State', cell: (link) => badge(healthOfLink(link))},
        {title: 'Protocol', cell: (link) => link.protocol},
        {title: 'Domain', cell: (link) => link.domain || h('span', {class: 'muted'}, 'private')},
        {title: 'From it', kind: 'number', cell: (link) => rate(total(link, 'from', 'rate'))},
        {title: 'To it', kind: 'number', cell: (link) => rate(total(link, 'to', 'rate'))},
        {title: 'Queued', kind: 'number', cell: (link) => count(total(link, 'to', 'depth'))},
        {title: 'Remarks', kind: 'wide', cell: remarksOn},
      ]));
    },
  };
}
