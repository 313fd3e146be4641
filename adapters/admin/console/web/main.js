// The frame around the views: the login, the navigation, and the alarm when the gateway is away.

import {clearNotice} from './actions.js';
import {endSessions, Failure, forgetToken, hasToken, keepToken, takeOutage, wordsOf} from './api.js';
import {auditView} from './audit_view.js';
import {deadLettersView} from './dead_letters_view.js';
import {h, part, patch} from './dom.js';
import {explainView} from './explain_view.js';
import {findView} from './find_view.js';
import {moment, rough} from './format.js';
import {linksView} from './links_view.js';
import {loginView} from './login_view.js';
import {deadLettersIn, stopWatching, watch} from './monitor.js';
import {overviewView} from './overview_view.js';
import {currentPlace, hrefOf, takeTokenFromAddress} from './place.js';
import {queuesView} from './queues_view.js';
import {routesView} from './routes_view.js';
import {hasRole, isNamedUser, session} from './session.js';
import {offerThemes} from './theme.js';
import {topicsView} from './topics_view.js';
import {nothing} from './widgets.js';

/**
 * @type {{path: string, title: string, open: (choices: URLSearchParams, status: Status) => View,
 *   role?: 'operator'}[]}
 */
const allViews = [
  {path: '', title: 'Overview', open: overviewView},
  {path: 'links', title: 'Links', open: linksView},
  {path: 'routes', title: 'Routes', open: routesView},
  {path: 'topics', title: 'Topics', open: topicsView},
  {path: 'queues', title: 'Queues', open: queuesView},
  {path: 'dead-letters', title: 'Dead letters', open: deadLettersView},
  {path: 'find', title: 'Find', open: findView, role: 'operator'},
  {path: 'explain', title: 'Explain', open: explainView},
  {path: 'audit', title: 'Audit', open: auditView, role: 'operator'},
];

const main = part('main');
/** @type {{status: Status, at: Date, role: string} | undefined} */
let latest;
/** @type {View | undefined} */
let shown;
let closeOpened = () => {};

/** @param {string} words */
function setAlarm(words) {
  patch(part('#alarm'), words && h('p', {}, words));
  main.classList.toggle('stale', words !== '');
}

/** @param {Status} status */
function draw(status) {
  const {view: path, choices} = currentPlace();
  const views = allViews.filter((one) => !one.role || hasRole(one.role));
  const view = views.find((one) => one.path === path) ?? views[0];
  const deadLetters = deadLettersIn(status);
  document.title = `${view.title} · ${status.gateway} · topicbridge`;
  part('#logout').hidden = false;
  patch(part('#gateway'), status.gateway);
  patch(part('#who'), isNamedUser() ? `${session.user} · ${session.role}` : session.role);
  patch(part('nav'), views.map((one) => h('a', {href: hrefOf(one.path), 'aria-current': one === view && 'page'},
    one.title, one.open === deadLettersView && deadLetters > 0 && h('span', {class: 'count'}, rough(deadLetters)))));
  if (!shown) {
    closeOpened();
    const hadFocus = main.contains(document.activeElement);
    shown = view.open(choices, status);
    closeOpened = shown.close ?? (() => {});
    main.replaceChildren(h('h1', {class: 'spoken'}, view.title), shown.element);
    if (hadFocus) main.focus({preventScroll: true});
  }
  shown.update(status);
}

function clearPage() {
  forgetToken();
  stopWatching();
  closeOpened();
  latest = undefined;
  shown = undefined;
  setAlarm('');
  clearNotice();
  document.querySelector('dialog')?.close();
  document.title = 'topicbridge';
  part('#logout').hidden = true;
  patch(part('#gateway'));
  patch(part('#who'));
  patch(part('nav'));
}

/** @param {string} complaint */
function logOut(complaint) {
  clearPage();
  main.replaceChildren(loginView(logIn, complaint));
  part('#user').focus();
}

// The page is cleared at once. The form waits for the gateway's answer, or the logout could end the next login.
async function endLogin() {
  const ending = isNamedUser() ? endSessions() : undefined;
  clearPage();
  main.replaceChildren(nothing('Logging out…'));
  try {
    await ending;
    logOut('');
  } catch (error) {
    logOut(`You are logged out in this tab, but perhaps not elsewhere. ${wordsOf(error)}`);
  }
}

/** @param {unknown} error */
function onFailure(error) {
  if (error instanceof Failure && error.status === 401) {
    logOut(latest ? 'Your login has ended. Log in again.' : 'The token is wrong, or has expired.');
  } else if (error instanceof Failure && error.status === 403) {
    logOut(error.message);
  } else {
    const age = latest ? ` What you see is from ${moment(latest.at)}.` : '';
    setAlarm(`${wordsOf(error)}${age} Trying again…`);
  }
}

/** @param {string | null} token Null for the one that this tab has. */
function logIn(token) {
  if (token !== null) keepToken(token);
  shown = undefined;
  main.replaceChildren(nothing('Connecting…'));
  watch((status) => {
    const hasFailed = takeOutage() && main.querySelector('.problem') !== null;
    if (hasFailed || latest?.role !== session.role) shown = undefined;
    latest = {status, at: new Date(), role: session.role};
    setAlarm('');
    draw(status);
  }, onFailure);
}

window.addEventListener('hashchange', () => {
  const token = takeTokenFromAddress();
  shown = undefined;
  window.scrollTo(0, 0);
  if (token !== null) logIn(token);
  else if (latest) draw(latest.status);
});
window.addEventListener('resize', () => latest && shown?.update(latest.status));
part('#logout').onclick = endLogin;
part('#skip').onclick = () => main.focus();
offerThemes(part('#theme'));

const given = takeTokenFromAddress();
if (given !== null || hasToken()) logIn(given);
else logOut('');
