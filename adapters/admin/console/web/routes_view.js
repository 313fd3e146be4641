import {perform} from './actions.js';
import {post} from './api.js';
import {chart} from './chart.js';
import {h, patch} from './dom.js';
import {domainsOf} from './flows.js';
import {count, duration, rate, size} from './format.js';
import {gravity, routeJudge} from './health.js';
import {hrefOf, remember} from './place.js';
import {routePanel} from './route_panel.js';
import {hasRole} from './session.js';
import {anyContains, shortened} from './text.js';
import {Pages, badge, button, field, form, nothing, table, textInput} from './widgets.js';

/** @param {Route} route */
function pauseButton({name, paused}) {
  const [verb, done] = paused ? ['Resume', 'Resumed'] : ['Pause', 'Paused'];
  const change = async () => {
    const {routes} = await post(`routes/${encodeURIComponent(name)}/${verb.toLowerCase()}`);
    return `${done} ${routes.join(', ')}.`;
  };
  // The button turns into its opposite, which the second click of a double click must not press.
  return hasRole('operator') && button(verb, (event) => /** @type {UIEvent} */ (event).detail > 1 || perform(change),
    {'aria-label': `${verb} ${name}`});
}

/** @param {Route} route */
function chartsOf({name}) {
  return h('div', {class: 'pair'},
    chart('Rate', [{name: 'delivered', valueOf: (sample) => sample.rates.get(name) ?? 0}], rate),
    chart('Depth', [{name: 'queued', valueOf: (sample) => sample.depths.get(name) ?? 0}], count));
}

/**
 * @param {Route[]} routes
 * @param {(route: Route) => Health} judge
 */
function routeTable(routes, judge) {
  return table('Routes', routes, (route) => route.name, [
    {title: 'Mapping', cell: (route) => [
      h('a', {href: hrefOf('routes', {route: route.name})}, route.mapping),
      h('p', {class: 'muted'}, `${route.from} → ${route.to}`),
    ]},
    {title: 'Topic', cell: (route) => h('code', {}, shortened(route.topic, 200))},
    {title: 'State', cell: (route) => [
      badge(judge(route)),
      route.note && route.note !== judge(route).word && h('p', {class: 'muted'}, route.note),
    ]},
    {title: 'Rate', kind: 'number', cell: (route) => rate(route.rate)},
    {title: 'Depth', kind: 'number', cell: ({depth, bytes}) => [
      count(depth),
      depth > 0 && h('p', {class: 'muted'}, size(bytes)),
    ]},
    {title: 'Oldest', kind: 'number', cell: ({oldest_age_seconds: age}) => (age === null ? '–' : duration(age))},
    {title: 'Delivered', kind: 'number', cell: (route) => count(route.delivered)},
    {title: 'Dead-lettered', kind: 'number', cell: ({name, dead_lettered: amount}) => (
      amount > 0 ? h('a', {href: hrefOf('dead-letters', {route: name})}, count(amount)) : 0)},
    {title: 'Action', kind: 'action', cell: pauseButton},
  ]);
}

/**
 * @param {URLSearchParams} choices `route`, `link`, or the domains `from` and `to`, narrow the list.
 * @param {Status} status
 * @returns {View}
 */
export function routesView(choices, status) {
  const [only, link, from, to] = ['route', 'link', 'from', 'to'].map((key) => choices.get(key));
  const scope = only ?? link ?? (from && `${from} → ${to}`);
  const pages = new Pages(50, draw);
  const filter = textInput(choices.get('filter'),
    {name: 'filter', type: 'search', placeholder: 'Mapping, link, topic or state', oninput: choose});
  const order = h('select', {name: 'order', onchange: choose}, ['config', 'trouble', 'depth', 'rate'].map((name) => (
    h('option', {value: name, selected: name === choices.get('order')},
      name === 'config' ? 'As configured' : `By ${name}`))));
  const list = h('div', {class: 'stack'});
  const panel = only && hasRole('operator') ? routePanel(only) : null;

  function choose() {
    remember({route: only, link, from, to, filter: filter.value || null, order: order.value});
    pages.page = 0;
    draw();
  }

  function draw() {
    const judge = routeJudge(status);
    const domains = domainsOf(status);
    const routes = status.routes.filter((route) => (!only || route.name === only)
      && (!link || route.from === link || route.to === link)
      && (!from || (domains.get(route.from)?.id === from && domains.get(route.to)?.id === to))
      && anyContains([route.name, route.topic, judge(route).word], filter.value));
    /** @type {Record<string, (route: Route) => number>} */
    const ranks = {
      config: () => 0,
      trouble: (route) => gravity[judge(route).tone],
      depth: (route) => route.depth,
      rate: (route) => route.rate,
    };
    routes.sort((a, b) => ranks[order.value](b) - ranks[order.value](a));
    if (panel) panel.element.hidden = routes.length === 0;
    if (routes.length > 0) panel?.update(routes[0]);
    patch(list,
      h('section', {class: 'card'},
        routes.length === 0 ? nothing('No such routes.') : pages.show(routes, (some) => routeTable(some, judge))),
      routes.length === 1 && chartsOf(routes[0]));
  }

  return {
    element: h('div', {class: 'stack'},
      form(choose, field('Filter', filter), field('Order', order)),
      scope && h('p', {}, 'Only ', h('code', {}, scope), '. ', h('a', {href: hrefOf('routes')}, 'Show every route')),
      list, panel?.element),
    update(latest) {
      status = latest;
      draw();
    },
  };
}
