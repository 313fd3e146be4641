// Judges links and routes. A verdict has a word, and a tone that gives it a colour and a shape.

/** @type {Record<Tone, number>} */
export const gravity = {idle: 0, good: 1, paused: 2, warning: 3, bad: 4};
const lateSeconds = 30;
const flowingSeconds = 60;
const troubledSeconds = 300;

/** @type {Record<string, Tone>} */
const toneOfState = {up: 'good', unused: 'idle', standby: 'idle', retired: 'idle',
  retiring: 'paused', down: 'bad', stalled: 'bad'};

/** @param {Health} health */
export const isTrouble = (health) => gravity[health.tone] >= gravity.warning;

/** @param {Health[]} healths At least one. */
export const worstOf = (healths) =>
  healths.reduce((worst, one) => (gravity[one.tone] > gravity[worst.tone] ? one : worst));

/**
 * @param {Link} link
 * @returns {Health}
 */
export const healthOfLink = (link) => ({tone: toneOfState[link.state] ?? 'warning', word: link.state});

/**
 * @param {Status} status
 * @returns {{health: Health, text: string} | null}
 */
export function troubleOfStore({store_error: error, store_full: isFull, store_warning: warning}) {
  if (error) return {health: {tone: 'bad', word: 'store failing'}, text: `Nothing is acknowledged, because ${error}.`};
  if (isFull) return {health: {tone: 'bad', word: 'store full'}, text: `Sources that fill it are held: ${warning}.`};
  return warning ? {health: {tone: 'warning', word: 'store filling'}, text: `Warning: ${warning}.`} : null;
}

/**
 * @param {Status} status
 * @returns {(route: Route) => Health}
 */
export function routeJudge(status) {
  const states = new Map(status.links.map((link) => [link.name, link.state]));
  return (route) => {
    const source = route.configured ? states.get(route.from) : undefined;
    const target = states.get(route.to);
    if (route.paused) return {tone: 'paused', word: 'paused'};
    if (target === 'down' || target === 'stalled') return {tone: 'bad', word: `target ${target}`};
    if (source === 'down') return {tone: 'bad', word: 'source down'};
    if (source === 'connecting' || target === 'connecting') return {tone: 'warning', word: 'connecting'};
    if (!route.configured) return {tone: 'paused', word: 'draining'};
    if (source === 'retiring' || source === 'retired') return {tone: 'paused', word: `source ${source}`};
    if (route.note) return {tone: 'warning', word: route.note === 'full' ? 'full' : 'waiting'};
    if (source === 'held') return {tone: 'warning', word: 'source held'};
    if ((route.dead_lettered_seconds_ago ?? Infinity) < troubledSeconds) {
      return {tone: 'warning', word: 'dead-lettering'};
    }
    if ((route.oldest_age_seconds ?? 0) > lateSeconds) return {tone: 'warning', word: 'behind'};
    // A trickle's rate is rounded to 0.
    const flows = route.rate > 0 || (route.delivered_seconds_ago ?? Infinity) < flowingSeconds;
    return flows ? {tone: 'good', word: 'flowing'} : {tone: 'idle', word: 'idle'};
  };
}
