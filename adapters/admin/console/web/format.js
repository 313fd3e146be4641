const whole = new Intl.NumberFormat('en');
const compact = new Intl.NumberFormat('en', {notation: 'compact', maximumFractionDigits: 1});

/** @param {number} value */
export const count = (value) => whole.format(value);

/** @param {number} value */
export const rough = (value) => compact.format(value >= 10 ? Math.round(value) : value);

/** @param {number} perSecond */
export const rate = (perSecond) => `${rough(perSecond)}/s`;

/**
 * @param {number} value
 * @param {string} noun
 */
export const counted = (value, noun, plural = `${noun}s`) => `${count(value)} ${value === 1 ? noun : plural}`;

/** @param {number} bytes */
export function size(bytes) {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];
  const power = Math.min(units.length - 1, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${(bytes / 1024 ** power).toFixed(power === 0 ? 0 : 1)} ${units[power]}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 120) return `${Math.floor(seconds)} s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.floor(seconds / 3600)} h` : `${Math.floor(seconds / 86400)} days`;
}

/**
 * Every time is shown in UTC, as the log and the commands have it.
 * @param {string | number | Date} time
 */
export function moment(time, withMilliseconds = false) {
  const iso = new Date(time).toJSON();
  return iso ? `${iso.replace('T', ' ').slice(0, withMilliseconds ? -1 : -5)} UTC` : String(time);
}
