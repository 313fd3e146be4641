import {chart} from './chart.js';
import {diagram} from './diagram.js';
import {h, patch} from './dom.js';
import {flowsOf} from './flows.js';
import {count, counted, duration, rate, size} from './format.js';
import {gravity, healthOfLink, isTrouble, routeJudge, troubleOfStore} from './health.js';
import {deadLettersIn, receivedIn} from './monitor.js';
import {hrefOf} from './place.js';
import {badge} from './widgets.js';

const mostFlows = 64;
const mostTroubles = 5;

/** @param {Status} status */
function tiles(status) {
  const {links, routes, counters} = status;
  const used = links.filter((link) => healthOfLink(link).tone !== 'idle');
  const troubled = routes.map(routeJudge(status)).filter(isTrouble).length;
  const dropped = Object.entries(counters.dropped).filter(([why, amount]) => amount > 0 && why !== 'echo');
  const droppedInAll = dropped.reduce((sum, [, amount]) => sum + amount, 0);
  /** @type {(title: string, value: string, detail: string, view?: string) => Child} */
  const tile = (title, value, detail, view) => h(view ? 'a' : 'div', {class: 'card tile', href: view && hrefOf(view)},
    h('span', {}, title), h('b', {}, value), h('small', {}, detail));
  return [
    tile('Links up', `${used.filter((link) => link.state === 'up').length} of ${used.length}`,
      `${status.ready ? 'ready' : 'not ready'}, running ${duration(status.uptime_seconds)}`, 'links'),
    tile('Routes', count(routes.length), `${troubled > 0 ? count(troubled) : 'none'} in trouble`, 'routes'),
    tile('Delivered', count(routes.reduce((sum, route) => sum + route.delivered, 0)),
      `by the routes; ${count(receivedIn(status))} received`, 'routes'),
    tile('Queued', count(counters.queued), `${size(status.store_bytes - status.history_bytes)} on disk`,
      routes.some((route) => route.depth > 0) ? 'routes?order=depth' : 'queues'),
    tile('Dead letters', count(deadLettersIn(status)), `${count(counters.dead_lettered)} since the start`,
      'dead-letters'),
    tile('Dropped', count(droppedInAll),
      dropped.map(([why, amount]) => `${count(amount)} ${why}`).join(', ') || 'none'),
    counters.dropped.echo > 0 && tile('Echoes', count(counters.dropped.echo), 'own copies that came back; no loss'),
  ];
}

/** @param {Status} status */
function troubles(status) {
  const links = status.links.filter((link) => isTrouble(healthOfLink(link)));
  const store = troubleOfStore(status);
  const isAny = links.length > 0 || store !== null || status.reload_refused;
  return isAny && h('ul', {class: 'card troubles', 'aria-label': 'Trouble'},
    store !== null && h('li', {}, badge(store.health), h('span', {}, store.text)),
    status.reload_refused && h('li', {}, badge({tone: 'warning', word: 'reload refused'}),
      h('span', {}, 'The config file is not the one that runs. ', h('code', {}, 'topicbridge reload'), ' says why.')),
    links.slice(0, mostTroubles).map((link) => h('li', {'data-key': link.name},
      badge(healthOfLink(link)), h('a', {href: hrefOf('links')}, link.name),
      link.backlog > 0 && h('b', {}, `${count(link.backlog)} queued`), h('span', {}, link.error))),
    links.length > mostTroubles
      && h('li', {}, h('a', {href: hrefOf('links')}, `and ${links.length - mostTroubles} more`)));
}

/**
 * @param {Status} status
 * @param {string | null} chosenId
 * @param {number} width
 */
function picture(status, chosenId, width) {
  const {domains, flows} = flowsOf(status);
  const chosen = domains.find((domain) => domain.id === chosenId);
  const wanted = flows.filter((flow) => !chosen || flow.from === chosen || flow.to === chosen);
  /** @param {Flow} flow */
  const urgency = (flow) => Math.max(gravity[flow.health.tone], gravity.good);
  const kept = new Set([...wanted].sort((a, b) => urgency(b) - urgency(a)).slice(0, mostFlows));
  const drawn = wanted.filter((flow) => kept.has(flow));
  const boxes = domains.filter((one) => !chosen || one === chosen
    || drawn.some(({from, to}) => one === from || one === to));
  const hint = drawn.length < wanted.length
    ? `${drawn.length} of ${counted(wanted.length, 'flow')}, those in trouble first. Choose a domain for its own.`
    : 'Choose a domain to see it alone, or a label for its routes.';
  return [
    h('div', {class: 'heading'},
      h('h2', {}, chosen ? `To and from ${chosen.name}` : 'Domains and mappings'),
      chosen ? h('a', {href: hrefOf('')}, 'Show every domain') : h('span', {class: 'muted'}, hint)),
    diagram(boxes, drawn, width, chosen),
  ];
}

/**
 * @param {URLSearchParams} choices
 * @returns {View}
 */
export function overviewView(choices) {
  const summary = h('div', {class: 'stack'});
  const canvas = h('div');
  const charts = h('div', {class: 'pair'});
  return {
    element: h('div', {class: 'stack'}, summary, h('section', {class: 'card padded'}, canvas), charts),
    update(status) {
      patch(summary, h('div', {class: 'tiles'}, tiles(status)), troubles(status));
      patch(canvas, picture(status, choices.get('domain'), canvas.clientWidth));
      patch(charts,
        chart('Rate', [
          {name: 'received', valueOf: (sample) => sample.received},
          {name: 'delivered', valueOf: (sample) => sample.delivered},
        ], rate),
        chart('Depth', [
          {name: 'queued', valueOf: (sample) => sample.queued},
          {name: 'dead letters', valueOf: (sample) => sample.deadLetters},
        ], count));
    },
  };
}
