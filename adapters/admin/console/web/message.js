// One stored message: a line that opens to show its fields, properties and body.

import {h} from './dom.js';
import {moment, size} from './format.js';
import {shortened} from './text.js';
import {button} from './widgets.js';

const mostCharacters = 20000;
const mostDumpedBytes = 1024;
const mostProperties = 500;
const labels = {
  reason: 'Reason', mapping: 'Mapping', from: 'From', to: 'To', source: 'Source address', target: 'Target address',
  topic: 'Topic', time: 'Time', id: 'Id', replay_of: 'Replay of', key: 'Key', correlation_id: 'Correlation id',
  reply_to: 'Reply to', content_type: 'Content type', priority: 'Priority', persistent: 'Persistent',
  retain: 'Retain', backout_count: 'Backouts', timestamp: 'Timestamp', expires: 'Expires',
};

/** @param {string} base64 */
const bytesOf = (base64) => Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));

/** @param {Uint8Array} bytes */
const inHex = (bytes) => Array.from(bytes, (byte) => byte.toString(16).padStart(2, '0')).join(' ');

/** @param {string} words */
const remark = (words) => h('i', {class: 'muted'}, words);

/**
 * Tells text from bytes, and null from empty. Gives undefined if there is no such field.
 * @param {Fields} fields
 * @param {string} name
 * @param {number} most Characters.
 * @returns {Child}
 */
export function valueOf(fields, name, most) {
  const base64 = fields[`${name}_base64`];
  if (base64 !== undefined) return [remark('bytes '), shortened(inHex(bytesOf(base64.slice(0, most * 4))), most)];
  const value = fields[name];
  if (value === undefined) return undefined;
  if (value === null || value === '') return remark(value === null ? 'null' : 'empty');
  return ['time', 'timestamp', 'expires'].includes(name) ? moment(value, true) : shortened(String(value), most);
}

/** @param {Uint8Array} bytes */
function dumpOf(bytes) {
  const lines = [];
  for (let at = 0; at < Math.min(bytes.length, mostDumpedBytes); at += 8) {
    const some = bytes.subarray(at, at + 8);
    lines.push(`${inHex(some).padEnd(23)}  ${String.fromCharCode(...some).replace(/[^ -~]/g, '.')}`);
  }
  return lines.join('\n');
}

/**
 * @param {Uint8Array} bytes
 * @param {string} name
 */
function save(bytes, name) {
  const href = URL.createObjectURL(new Blob([bytes], {type: 'application/octet-stream'}));
  h('a', {href, download: name}).click();
  URL.revokeObjectURL(href);
}

/**
 * @param {Message} message
 * @param {Child} actions
 */
function contentsOf(message, actions) {
  const isBinary = message.body_base64 !== undefined;
  const bytes = isBinary ? bytesOf(message.body_base64) : new TextEncoder().encode(message.body ?? '');
  const isCut = isBinary ? bytes.length > mostDumpedBytes : message.body?.length > mostCharacters;
  const facts = [size(bytes.length), isBinary && 'not UTF-8', isCut && 'only the start is shown'];
  const {properties} = message;
  return h('div', {class: 'contents'},
    h('dl', {}, Object.entries(labels).map(([name, label]) => {
      const value = valueOf(message, name, mostCharacters);
      return value && [h('dt', {}, label), h('dd', {}, value)];
    })),
    h('div', {},
      properties.length > 0 && [
        h('h3', {}, 'Properties', properties.length > mostProperties && remark(` the first ${mostProperties}`)),
        h('dl', {class: 'properties'}, properties.slice(0, mostProperties).map((property) => [
          h('dt', {}, valueOf(property, 'name', 200)),
          h('dd', {}, valueOf(property, 'value', 2000), property.type && remark(` ${property.type}`)),
        ])),
      ],
      h('h3', {}, 'Body', remark(` ${facts.filter(Boolean).join(', ')}`)),
      h('pre', {tabindex: 0}, isBinary ? dumpOf(bytes) : valueOf(message, 'body', mostCharacters)),
      h('div', {class: 'buttons'},
        bytes.length > 0 && button('Save the body', () => save(bytes, `message-${message.sequence}.bin`)),
        actions)));
}

/**
 * @param {Message} message
 * @param {Child} actions
 */
export function messageLine(message, actions) {
  const line = h('details', {class: 'message'},
    h('summary', {},
      h('time', {datetime: message.time}, moment(message.time)),
      h('code', {}, valueOf(message, 'topic', 80) ?? valueOf(message, 'source', 80) ?? remark('no topic')),
      h('code', {class: 'muted'}, valueOf(message, 'body', 80)),
      message.correlation_id && h('span', {class: 'correlation muted'},
        'correlation id ', h('code', {}, valueOf(message, 'correlation_id', 80))),
      message.reason && h('span', {class: 'reason'}, shortened(message.reason, 200))));
  line.addEventListener('toggle', () => line.append(contentsOf(message, actions)), {once: true});
  return line;
}
