// Messages, fetched a page at a time. Browsing removes nothing, and the list changes only when asked to.

import {wordsOf} from './api.js';
import {h, patch} from './dom.js';
import {messageLine} from './message.js';
import {nothing, pager, problem} from './widgets.js';

export const pageSize = 25;

export class MessageList {
  /**
   * @param {(cursor: Query) => Promise<{messages: Message[], next: Query | null}>} fetchPage
   * @param {(message: Message) => Child} actionsFor
   */
  constructor(fetchPage, actionsFor = () => null) {
    this.fetchPage = fetchPage;
    this.actionsFor = actionsFor;
    /** @type {Query[]} Of each page up to the present one. */
    this.cursors = [{}];
    this.round = 0;
    /** @type {Map<string, HTMLElement>} The line of each message that is shown, by the message's JSON. */
    this.shown = new Map();
    /** @type {(cursors: Query[]) => void} Runs when a page has been loaded. */
    this.onPage = () => {};
    this.lines = h('div', {class: 'messages', tabindex: -1}, nothing('Loading…'));
    this.footer = h('div');
    this.element = h('div', {}, this.lines, this.footer);
  }

  /**
   * Without `cursors`, loads the present page again.
   * @returns {Promise<void>}
   */
  async load(cursors = this.cursors) {
    const round = ++this.round;
    try {
      const {messages, next} = await this.fetchPage(cursors[cursors.length - 1]);
      if (round !== this.round) return;
      const earlier = cursors.slice(0, -1);
      if (messages.length === 0 && !next && earlier.length > 0) {
        await this.load(earlier);
        return;
      }
      this.cursors = cursors;
      this.onPage(cursors);
      // A message that has not changed keeps its line, and so stays open and focused.
      this.shown = new Map(messages.map((message) => {
        const key = JSON.stringify(message);
        return [key, this.shown.get(key) ?? messageLine(message, this.actionsFor(message))];
      }));
      this.show(messages.length > 0
        ? [...this.shown.values()]
        : [nothing(next ? 'None so far. The next page may have some.' : 'No messages.')]);
      patch(this.footer, pager(`Page ${cursors.length}`,
        earlier.length > 0 && (() => this.load(earlier)),
        next !== null && (() => this.load([...cursors, next]))));
    } catch (error) {
      if (round === this.round) this.show([problem(wordsOf(error))]);
    }
  }

  isBeingRead() {
    return this.lines.querySelector('details[open]') !== null;
  }

  /** @param {HTMLElement[]} lines */
  show(lines) {
    const focused = document.activeElement;
    const hadFocus = focused instanceof HTMLElement && this.lines.contains(focused);
    this.lines.replaceChildren(...lines);
    if (hadFocus) (focused.isConnected ? focused : this.lines).focus({preventScroll: true});
  }
}
