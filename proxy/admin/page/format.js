// Numbers and times as text. Times are Unix seconds.
export const DAY = 86400;

/** @type {(numbers: number[]) => number} */
export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** @type {(number: number) => string} */
export const count = (number) => Math.round(number).toLocaleString('en');

/** @type {(number: number) => string} */
export const rate = (number) => number < 10 ? number.toFixed(1) : count(number);

/** @type {(bytes: number) => string} */
export function size(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${power ? rate(bytes / 1024 ** power) : count(bytes)} ${['B', 'KiB', 'MiB', 'GiB'][power]}`;
}

/** @type {(seconds: number) => string} */
export function duration(seconds) {
  /** @type {[string, number][]} */
  const units = [['d', DAY], ['h', 3600], ['min', 60]];
  const [unit, length] = units.find((each) => seconds >= 2 * each[1]) || ['s', 1];
  return `${count(Math.max(0, Math.floor(seconds / length)))} ${unit}`;
}

/** @type {(time: number, options: Intl.DateTimeFormatOptions) => string} */
export const clock = (time, options) => new Date(time * 1000).toLocaleString(
  [], {hourCycle: 'h23', hour: '2-digit', minute: '2-digit', ...options});

/**
 * With its zone, and with its day unless it is recent.
 * @type {(time: number, now: number) => string}
 */
export const moment = (time, now) => clock(time, {
  second: '2-digit', timeZoneName: 'short',
  ...(now - time > DAY / 2 ? {month: 'short', day: 'numeric'} : {}),
});
