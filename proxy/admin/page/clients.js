// The callers and the certificates.
import {byId, element, pill, show, table} from './dom.js';
import {DAY, count, duration, rate, size} from './format.js';

/**
 * @typedef {import('./page.js').Status} Status
 * @typedef {{
 *   user: string, claimed_user: string, requests_per_second: number, errors_per_second: number,
 *   bytes_per_second: number, apiserver_seconds_per_second: number, open_watches: number,
 *   operations: {verb: string, resource: string}[], addresses: {address: string}[],
 *   agents: {agent: string}[]}} Caller
 * @typedef {{subject: string, sha256: string, not_after: number, last_seen: number,
 *   address: string, rejected: string}} ClientCertificate
 */

/** @type {() => string} */
export function secretOfLink() {
  const [, secret] = /^#secret=([0-9a-f]+)$/.exec(location.hash) || ['', ''];
  return secret;
}

/**
 * Empty if this page may name the clients.
 * @type {(status: Status) => string}
 */
export function whyNoClients(status) {
  if (status.mode === 'passthrough') return 'Passthrough mode cannot see who is calling.';
  if (status.users) return '';
  return `${secretOfLink() ? 'This link is wrong, or is from before a restart. ' : ''}` +
    'To see names, open the link that “sudo kubefront status --link” prints.';
}

/** @type {(caller: Caller) => HTMLElement[]} */
function describe({user, claimed_user: claim, operations, addresses, agents}) {
  /** @type {(names: string[]) => string} */
  const busiest = (names) => names.length > 1 ? `${names[0]} and more` : names.join('');
  const details = [operations.map(({verb, resource}) => `${verb} ${resource}`),
    addresses.map(({address}) => address), agents.map(({agent}) => agent).filter(Boolean)];
  return [
    element('div', 'name', user, ...(claim ? [' ', pill('claims to be', 'warn'), ' ', claim] : [])),
    element('div', 'muted', details.map(busiest).filter(Boolean).join(' · ')),
  ];
}

/** @type {(status: Status, callers: Caller[]) => void} */
export function showCallers(status, callers) {
  show(byId('callers'), table(callers, (caller) => `${caller.user} ${caller.claimed_user}`, [
    ['Caller', 'prose lead', describe],
    ['Requests/s', 'number', (caller) => rate(caller.requests_per_second)],
    ['Errors/s', 'number', (caller) => rate(caller.errors_per_second)],
    ['Data/s', 'number', (caller) => size(caller.bytes_per_second)],
    ['Apiserver time/s', 'number', (caller) => `${caller.apiserver_seconds_per_second.toFixed(2)} s`],
    ['Watches', 'number', (caller) => count(caller.open_watches)],
  ], whyNoClients(status) || 'None lately.'));
}

/** @type {(status: Status, expiry: number, warnWithin: number) => HTMLElement | string} */
function timeLeft(status, expiry, warnWithin) {
  const left = expiry - status.now;
  if (left <= 0) return pill(`expired ${duration(-left)} ago`, 'bad');
  return left < warnWithin ? pill(duration(left), 'warn') : duration(left);
}

/** @type {(status: Status, clients: ClientCertificate[]) => void} */
export function showCertificates(status, clients) {
  show(byId('certificates'), table(status.certificates, ({name}) => name, [
    ['Certificate', 'prose lead', ({name}) => name],
    ['Expires (UTC)', '', ({not_after: end}) => new Date(end * 1000).toISOString().slice(0, 10)],
    ['Left', 'number', ({not_after: end}) => timeLeft(status, end, 30 * DAY)],
  ], 'None is loaded.'));
  show(byId('client-certificates'), table(clients, ({sha256}) => sha256, [
    ['Subject', 'prose lead', ({subject, rejected}) =>
      [subject, ...(rejected ? [' ', pill(`rejected: ${rejected.replace(/_/g, ' ')}`, 'bad')] : [])]],
    ['From', '', ({address}) => address],
    ['Last seen', 'number', ({last_seen: time}) => `${duration(status.now - time)} ago`],
    ['Left', 'number', ({not_after: end}) => timeLeft(status, end, 7 * DAY)],
  ], whyNoClients(status) || 'None lately.'));
}
