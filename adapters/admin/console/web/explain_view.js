import {get, wordsOf} from './api.js';
import {h, patch} from './dom.js';
import {remember} from './place.js';
import {badge, field, form, nothing, offerSources, outcomeBadge, problem, table, textInput} from './widgets.js';

/** @param {{deliveries: Fields[], skipped: Fields[]}} explanation */
function outcomes({deliveries, skipped}) {
  const rows = [...deliveries, ...skipped];
  if (rows.length === 0) return nothing('No mapping from there matches that topic.');
  return table('Outcomes', rows, (row) => String(rows.indexOf(row)), [
    {title: 'Mapping', cell: (row) => row.mapping},
    {title: 'Outcome', cell: ({reason, waits}) => {
      if (waits) return badge({tone: 'warning', word: 'waits'});
      if (reason === undefined) return badge({tone: 'good', word: 'delivered'});
      const word = /^(dead-lettered|dropped): /.exec(reason)?.[1];
      return badge(word ? {tone: 'bad', word} : {tone: 'idle', word: 'skipped'});
    }},
    {title: 'To', cell: (row) => row.link},
    {title: 'As', cell: (row) => row.topic && h('code', {}, row.topic)},
    {title: 'Details', kind: 'wide', cell: ({reason, waits, address, key, properties, retain, selector}) => [
      reason ?? waits,
      address && h('p', {}, 'at the address ', h('code', {}, address)),
      key !== undefined && h('p', {}, 'with the key ', h('code', {}, key)),
      ...Object.entries(properties ?? {}).map(([name, value]) =>
        h('p', {}, h('code', {}, `${name} = ${JSON.stringify(value)}`))),
      retain && h('p', {}, 'retained'),
      selector && h('p', {}, 'selected by ', h('code', {}, selector)),
    ]},
  ]);
}

/** @param {{deliveries: Fields[], skipped: Fields[], subscribers?: Fields[], note?: string}} explanation */
function answerOf(explanation) {
  const {subscribers, note} = explanation;
  return [
    outcomes(explanation),
    note && h('p', {class: 'padded muted'}, `Note: ${note}.`),
    subscribers && table('Subscribers on the bus', subscribers, (row) => String(subscribers.indexOf(row)), [
      {title: 'Subscription', cell: (row) => row.subscription},
      {title: 'Outcome', cell: (row) => outcomeBadge(row.outcome)},
      {title: 'Queue', cell: (row) => h('code', {}, row.queue)},
      {title: 'Reason', kind: 'wide', cell: (row) => row.reason},
    ]),
  ];
}

/**
 * @param {URLSearchParams} choices
 * @param {Status} status
 * @returns {View}
 */
export function explainView(choices, status) {
  const from = h('select', {name: 'from'});
  const topic = textInput(choices.get('topic'), {name: 'topic', placeholder: 'plant/7/temp'});
  const address = textInput(choices.get('address'), {name: 'address', placeholder: 'A queue or a Kafka topic'});
  const properties = h('textarea',
    {name: 'properties', rows: 2, spellcheck: 'false', placeholder: 'total=1500\nregion=\'north\''});
  properties.value = choices.getAll('property').join('\n');
  const key = textInput(choices.get('key'), {name: 'key'});
  const body = h('textarea', {name: 'body', rows: 2, spellcheck: 'false', placeholder: '{"celsius": 91}'});
  body.value = choices.get('body') ?? '';
  const result = h('section', {class: 'card', 'aria-live': 'polite'},
    nothing('See what the gateway would do with a message now, and why. Nothing is sent.'));
  let round = 0;

  async function explain() {
    const property = properties.value.split('\n').map((line) => line.trim()).filter(Boolean);
    const query = {from: from.value, topic: topic.value, address: address.value || null, property,
      key: key.value || null, body: body.value || null};
    const mine = ++round;
    remember(query);
    const answer = await get('explain', query).then(answerOf, (error) => problem(wordsOf(error)));
    if (mine === round) patch(result, answer);
  }

  /** @param {Status} latest */
  const update = (latest) => offerSources(from, latest, choices.get('from'));
  update(status);
  if (topic.value || address.value) explain();
  return {
    element: h('div', {class: 'stack'},
      h('section', {class: 'card padded'}, form(explain,
        field('From', from), field('Topic', topic), field('Fixed address, if any', address),
        field('Properties, one NAME=LITERAL a line', properties), field('Key, if any', key),
        field('Body, if a mapping reads it', body), h('button', {class: 'primary'}, 'Explain'))),
      result),
    update,
  };
}
