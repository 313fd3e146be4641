// Asks for the status again and again, and remembers its recent past for the charts.

import {get} from './api.js';
import {session} from './session.js';

export const deadLetterQueue = 'SYSTEM.DEAD.LETTER.QUEUE';
const memoryMs = 600000;
const pauseMs = 1000;
const longestPauseMs = 10000;

/** @type {Sample[]} */
export const samples = [];
/** @type {Status | undefined} Undefined after a failure. */
let previous;
/** @type {{onStatus: (status: Status) => void, onFailure: (error: unknown) => void} | undefined} */
let watcher;
let round = 0;
let timer = 0;

/** @param {Status} status */
export const deadLettersIn = (status) => status.queues.find((queue) => queue.name === deadLetterQueue)?.depth ?? 0;

/** @param {Status} status Its count leaves out the gateway's own copies that came back. */
export const receivedIn = ({counters}) => counters.received - counters.dropped.echo;

/** @param {Status} status */
function record(status) {
  const at = Date.now();
  const last = samples.at(-1);
  // A rate over a moment would be noise.
  if (previous && last && at - last.at < pauseMs / 2) return;
  const before = previous && previous.uptime_seconds <= status.uptime_seconds ? previous : undefined;
  samples.push({
    at,
    afterGap: !before,
    received: before && last ? (receivedIn(status) - receivedIn(before)) * 1000 / (at - last.at) : NaN,
    delivered: status.routes.reduce((sum, route) => sum + route.rate, 0),
    queued: status.counters.queued,
    deadLetters: deadLettersIn(status),
    rates: new Map(status.routes.filter((route) => route.rate > 0).map((route) => [route.name, route.rate])),
    depths: new Map([...status.routes, ...status.queues]
      .filter((one) => one.depth > 0).map((one) => [one.name, one.depth])),
  });
  while (samples[0].at < at - memoryMs) samples.shift();

  previous = status;
}

/** @param {number} delayMs */
function refreshAfter(delayMs) {
  timer = setTimeout(refresh, delayMs);
}

/** Asks now, and then goes on at the usual pace. */
export async function refresh() {
  clearTimeout(timer);
  const mine = ++round;
  const started = performance.now();
  let status;
  let failure;
  try {
    const latest = await get('status');
    Object.assign(session, await get('session'));
    status = latest;
  } catch (error) {
    failure = error;
  }
  if (mine !== round || !watcher) return;
  // A status that is slow to make is asked for less often, since the gateway has messages to move.
  const pause = status ? Math.max(pauseMs, 5 * (performance.now() - started)) : pauseMs;
  refreshAfter(document.hidden ? longestPauseMs : Math.min(pause, longestPauseMs));
  if (status) {
    record(status);
    watcher.onStatus(status);
  } else {
    previous = undefined;
    watcher.onFailure(failure);
  }
}

/**
 * @param {(status: Status) => void} onStatus
 * @param {(error: unknown) => void} onFailure
 */
export function watch(onStatus, onFailure) {
  watcher = {onStatus, onFailure};
  refresh();
}

export function stopWatching() {
  clearTimeout(timer);
  watcher = undefined;
  previous = undefined;
  samples.length = 0;
}

document.addEventListener('visibilitychange', () => watcher && !document.hidden && refresh());
