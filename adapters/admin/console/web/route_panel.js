// What an operator can do with one route's messages: browse them, send them again, or purge them.

import {confirmed, perform} from './actions.js';
import {post, wordsOf} from './api.js';
import {h, patch} from './dom.js';
import {counted, moment, size} from './format.js';
import {hrefOf} from './place.js';
import {hasRole} from './session.js';
import {button, field, form, problem, textInput} from './widgets.js';

/**
 * @param {string} name The route's.
 * @returns {{element: HTMLElement, update: (route: Route) => void}}
 */
export function routePanel(name) {
  const path = `routes/${encodeURIComponent(name)}`;
  const since = textInput('10m', {name: 'since', required: true, placeholder: '10m, or 2027-01-31T09:30:00Z'});
  const until = textInput('', {name: 'until', placeholder: 'Now'});
  const topic = textInput('', {name: 'topic', placeholder: 'Every topic'});
  const [backlog, history, remark] = [h('div', {class: 'heading'}), h('p'), h('div', {role: 'status'})];

  /**
   * Counts first, so that the question can name the count.
   * @param {'replay' | 'purge'} action
   * @param {Query} query
   * @param {(plan: Fields) => Promise<void>} proceed
   */
  async function countFor(action, query, proceed) {
    patch(remark, 'Counting…');
    try {
      const plan = await post(`${path}/${action}`, {...query, dry_run: true});
      patch(remark, plan.count === 0 && `There is nothing to ${action}.`);
      if (plan.count > 0) await proceed(plan);
    } catch (error) {
      patch(remark, problem(wordsOf(error)));
    }
  }

  function replay() {
    const query = {since: since.value.trim(), until: until.value.trim() || null, topic: topic.value.trim() || null};
    return countFor('replay', query, async (plan) => {
      const consequence = `The target gets again the ${size(plan.bytes)} that it got from ${moment(plan.since)} to `
        + `${moment(plan.until)}.${plan.complete ? '' : ' The history reaches no further back.'}`;
      const question = `Replay ${counted(plan.count, 'message')} on ${name}?`;
      if (!await confirmed(question, consequence, 'Replay', false)) return;
      await perform(async () => {
        const done = await post(`${path}/replay`, {...query, since: plan.since, until: plan.until});
        return `Queued ${counted(done.count, 'message')} on ${name}, to be sent again.`;
      });
    });
  }

  const purge = () => countFor('purge', {}, async ({count, through}) => {
    const question = `Purge ${counted(count, 'message')} from ${name}?`;
    if (!await confirmed(question, 'They will never be delivered. Later messages stay.', 'Purge', true)) return;
    await perform(async () => `Purged ${counted((await post(`${path}/purge`, {through})).count, 'message')}.`);
  });

  const replayForm = form(replay, field('Delivered since', since), field('Until', until), field('Topic', topic),
    h('button', {}, 'Replay…'));
  return {
    element: h('section', {class: 'card padded stack'}, backlog, history, replayForm, remark),
    update({depth, history_since: reach}) {
      patch(backlog, h('h2', {}, 'Messages'), depth > 0 && h('div', {class: 'buttons'},
        h('a', {href: hrefOf('find', {route: name, outcome: 'queued'})}, 'Browse the backlog'),
        hasRole('admin') && button('Purge the backlog…', purge, {class: 'risky'})));
      patch(history, reach === null
        ? ['This route keeps no history. To find and replay what it delivers, give its mapping ', h('code', {}, 'keep'),
          '.']
        : [h('a', {href: hrefOf('find', {route: name})}, 'Its history'), ` reaches back to ${moment(reach)}.`]);
      replayForm.hidden = reach === null;
    },
  };
}
