// Small pieces that the views share.

import {h, patch, svg} from './dom.js';
import {count} from './format.js';

/** @type {Record<Tone, string>} On a square of 12. */
const shapes = {
  good: 'M6 1.5a4.5 4.5 0 1 0 .01 0z',
  idle: 'M6 1.5a4.5 4.5 0 1 0 .01 0zm0 1.6a2.9 2.9 0 1 1-.01 0z',
  paused: 'M2 1.5h3v9H2zM7 1.5h3v9H7z',
  warning: 'M6 1l5.5 10H.5z',
  bad: 'M2.6 1L6 4.4 9.4 1 11 2.6 7.6 6 11 9.4 9.4 11 6 7.6 2.6 11 1 9.4 4.4 6 1 2.6z',
};

/** @param {Tone} tone */
export function shapeOf(tone, x = 0, y = 0) {
  return svg('path', {class: 'shape', d: shapes[tone], transform: `translate(${x} ${y})`});
}

/** @param {Health} health */
export function badge({tone, word}) {
  const icon = svg('svg', {viewBox: '0 0 12 12', 'aria-hidden': 'true'}, shapeOf(tone));
  return h('span', {class: `badge ${tone}`}, icon, word);
}

/** @type {Record<string, Tone>} */
const toneOfOutcome = {delivered: 'good', queued: 'paused', waits: 'warning', dead_lettered: 'bad', dropped: 'bad'};

/** @param {string} outcome As the gateway names it. */
export const outcomeBadge = (outcome) =>
  badge({tone: toneOfOutcome[outcome] ?? 'idle', word: outcome.replace('_', '-')});

/**
 * @param {string} text
 * @param {(event: Event) => unknown} onclick
 * @param {Record<string, string | boolean>} attributes
 */
export const button = (text, onclick, attributes = {}) => h('button', {type: 'button', onclick, ...attributes}, text);

/**
 * @param {string} label
 * @param {HTMLElement} control
 */
export const field = (label, control) => h('label', {class: 'field'}, h('span', {}, label), control);

/**
 * @param {string | null} value
 * @param {Record<string, string | boolean | (() => unknown)>} attributes
 */
export function textInput(value, attributes) {
  const verbatim = {autocomplete: 'off', autocapitalize: 'off', spellcheck: 'false'};
  return h('input', {value: value ?? '', ...verbatim, ...attributes});
}

/**
 * @param {() => unknown} submit
 * @param {...Child} children
 */
export function form(submit, ...children) {
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  return h('form', {class: 'controls', onsubmit}, children);
}

/**
 * Offers the links and the bus, and keeps what is chosen.
 * @param {HTMLSelectElement} select
 * @param {Status} status
 * @param {string | null} chosen
 * @param {Child} first
 */
export function offerSources(select, status, chosen, first = null) {
  const names = [...status.links.map((link) => link.name), 'bus'];
  patch(select, first, names.map((name) =>
    h('option', {value: name, selected: name === chosen, 'data-key': name}, name)));
}

/** @param {...Child} words */
export const nothing = (...words) => h('p', {class: 'nothing'}, words);

/** @param {string} words */
export const problem = (words) => h('p', {class: 'problem', role: 'alert'}, words);

/**
 * On a phone each row becomes a card, and each cell shows its title.
 * @template Row
 * @param {string} name
 * @param {Row[]} rows
 * @param {(row: Row) => string} keyOf
 * @param {{title: string, kind?: 'number' | 'action' | 'wide', cell: (row: Row) => Child}[]} columns
 */
export function table(name, rows, keyOf, columns) {
  return h('table', {'aria-label': name},
    h('thead', {}, h('tr', {},
      columns.map(({title, kind}) => h('th', {scope: 'col', class: kind}, h('span', {}, title))))),
    h('tbody', {}, rows.map((row) => h('tr', {'data-key': keyOf(row)},
      columns.map(({title, kind, cell}) => h('td', {class: kind, 'data-title': title}, cell(row)))))));
}

/**
 * @param {string} where
 * @param {(() => unknown) | false} back
 * @param {(() => unknown) | false} onward
 */
export function pager(where, back, onward) {
  /** @type {(text: string, go: (() => unknown) | false) => Child} */
  const step = (text, go) => button(text, () => go && go(), {'aria-disabled': String(!go)});
  return (back || onward) && h('div', {class: 'pager', 'data-key': 'pager'},
    step('Previous', back), h('span', {}, where), step('Next', onward));
}

/** Shows a long list a page at a time. */
export class Pages {
  /**
   * @param {number} size
   * @param {() => void} redraw
   */
  constructor(size, redraw) {
    this.size = size;
    this.redraw = redraw;
    this.page = 0;
  }

  /**
   * @template Row
   * @param {Row[]} rows
   * @param {(some: Row[]) => Child} draw
   */
  show(rows, draw) {
    this.page = Math.max(0, Math.min(this.page, Math.ceil(rows.length / this.size) - 1));
    const first = this.page * this.size;
    const end = Math.min(first + this.size, rows.length);
    /** @param {number} step */
    const turn = (step) => () => {
      this.page += step;
      this.redraw();
    };
    const where = `${count(first + 1)}–${count(end)} of ${count(rows.length)}`;
    return [draw(rows.slice(first, end)), pager(where, first > 0 && turn(-1), end < rows.length && turn(1))];
  }
}
