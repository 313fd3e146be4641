import {tokenFor, wordsOf} from './api.js';
import {h, patch} from './dom.js';
import {field, form, problem, textInput} from './widgets.js';

/**
 * @param {(token: string) => void} logIn
 * @param {string} complaint About the last try, if any.
 */
export function loginView(logIn, complaint) {
  const user = textInput('', {id: 'user', required: true, autocomplete: 'username'});
  const password = textInput('', {id: 'password', type: 'password', required: true, autocomplete: 'current-password'});
  const token = textInput('', {id: 'token', type: 'password', required: true});
  const trouble = h('div', {}, complaint && problem(complaint));

  async function logInByName() {
    try {
      logIn(await tokenFor(user.value.trim(), password.value));
    } catch (error) {
      const isWrong = Reflect.get(Object(error), 'status') === 401;
      patch(trouble, problem(isWrong ? 'The name or the password is wrong.' : wordsOf(error)));
      password.select();
    }
  }

  return h('section', {class: 'card padded login'},
    h('h1', {}, 'Log in'),
    trouble,
    form(logInByName, field('User', user), field('Password', password), h('button', {class: 'primary'}, 'Log in')),
    h('p', {class: 'muted'}, 'Or paste the token from ', h('code', {}, 'admin.token'),
      ' in the gateway’s data folder.'),
    form(() => logIn(token.value), field('Admin token', token), h('button', {}, 'Use the token')));
}
