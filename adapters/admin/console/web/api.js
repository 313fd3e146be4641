// Requests to the gateway. The token is kept for this tab only, and travels only in a header.

const tokenKey = 'topicbridge.token';
const quickAnswerMs = 8000;

export class Failure extends Error {
  /**
   * @param {string} message
   * @param {number} status 0 if no answer came.
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

let hasMissed = false;

/** Whether a request has found the gateway away since the last call. */
export function takeOutage() {
  const was = hasMissed;
  hasMissed = false;
  return was;
}

export const hasToken = () => sessionStorage.getItem(tokenKey) !== null;
export const forgetToken = () => sessionStorage.removeItem(tokenKey);

/** @param {string} token */
export function keepToken(token) {
  // A header can hold nothing else, and fetch() would fail as if the gateway were away.
  sessionStorage.setItem(tokenKey, token.trim().replace(/[^ -~]/g, '?'));
}

/**
 * With its question mark. Leaves out what is null or undefined.
 * @param {Query} query
 */
export function queryText(query) {
  const pairs = Object.entries(query).flatMap(([key, value]) => [value ?? []].flat().map((one) => [key, String(one)]));
  return pairs.length === 0 ? '' : `?${new URLSearchParams(pairs)}`;
}

/**
 * @param {'GET' | 'POST' | 'DELETE'} method
 * @param {string} path
 * @param {Query} query
 * @returns {Promise<any>}
 */
async function call(method, path, query, login = `Bearer ${sessionStorage.getItem(tokenKey)}`) {
  let response;
  let text;
  const patience = new AbortController();
  // The status and a login are quick if the gateway is there. Going through a large backlog may take any time.
  if (path === 'status' || path === 'session') setTimeout(() => patience.abort(), quickAnswerMs);
  try {
    response = await fetch(`api/${path}${queryText(query)}`, {
      method,
      headers: {Authorization: login},
      signal: patience.signal,
    });
    text = await response.text();
  } catch {
    hasMissed = true;
    const doubt = method === 'GET' ? '' : ' The change may or may not have been made.';
    throw new Failure(`The gateway is unreachable.${doubt}`, 0);
  }
  const answer = response.headers.get('Content-Type') === 'application/json' ? JSON.parse(text) : null;
  if (response.ok && answer) return answer;
  throw new Failure(
    answer?.error
      ? `The gateway refused: ${answer.error}. Fix: ${answer.fix}.`
      : `The answer was HTTP ${response.status}: ${text.slice(0, 200).trim()}`,
    response.status);
}

/**
 * @param {string} path
 * @param {Query} query
 */
export const get = (path, query = {}) => call('GET', path, query);

/**
 * @param {string} path
 * @param {Query} query
 */
export const post = (path, query = {}) => call('POST', path, query);

/**
 * Trades a password for a token, so that the password is kept nowhere.
 * @param {string} user
 * @param {string} password
 * @returns {Promise<string>}
 */
export async function tokenFor(user, password) {
  const bytes = new TextEncoder().encode(`${user}:${password}`);
  return (await call('POST', 'session', {}, `Basic ${btoa(String.fromCharCode(...bytes))}`)).token;
}

/** Makes the gateway refuse every token of the user. It reads this tab's token at once, so that may then go. */
export const endSessions = () => call('DELETE', 'session', {});

/** @param {unknown} error */
export const wordsOf = (error) => (error instanceof Error ? error.message : String(error));
