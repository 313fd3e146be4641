// Who is logged in. The page only hides what a role may not do; the gateway is what refuses it.

const roles = ['none', 'viewer', 'operator', 'admin'];

export const session = {user: '', role: 'none'};

/** False for the holder of the admin token. */
export const isNamedUser = () => !session.user.startsWith('(');

/** @param {'operator' | 'admin'} role */
export const hasRole = (role) => roles.indexOf(session.role) >= roles.indexOf(role);
