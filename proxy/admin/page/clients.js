// The callers and the certificates.
import {byId, element, pill, show, table} from './dom.js';
import {DAY, count, duration, rate, size} from './format.js';

/**
 * @typedef {import('./page.js').Status} Status
 * @typedef {{
 *   user: string, claimed_user: string, requests_per_second: number, errors_per_second: number,
 *   bytes_per_second: number, apiserver_seconds_per_second: number, open_watches: number,
 *   operations: {verb: string, resource: string, share: number}[],
 *   addresses: {address: string, share: number}[], agents: {agent: string, share: number}[]}} Caller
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
  const lists = [
    operations.map(({verb, resource, share}) => ({name: `${verb} ${resource}`, share})),
    addresses.map(({address, share}) => ({name: address, share})),
    agents.map(({agent, share}) => ({name: agent, share})).filter(({name}) => name),
  ].filter((list) => list.length > 0);
  const busiest = lists.map(([{name}, second]) => second ? `${name} and more` : name).join(' · ');
  const all = lists.map((list) =>
    element('div', '', list.map(({name, share}) => `${count(share * 100)}% ${name}`).join(', ')));
  return [
    element('div', 'name', user, ...(claim ? [' ', pill('claims to be', 'warn'), ' ', claim] : [])),
    lists.some((list) => list.length > 1) ?
      element('details', 'muted', element('summary', '', busiest), ...all) : element('div', 'muted', busiest),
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

/** @type {(status: Status, expiry: number, isNear: boolean) => HTMLElement | string} */
function timeLeft(status, expiry, isNear) {
  const left = expiry - status.now;
  if (left <= 0) return pill(`expired ${duration(-left)} ago`, 'bad');
  return isNear ? pill(duration(left), 'warn') : duration(left);
}

/** @type {(status: Status, clients: ClientCertificate[], total: number) => void} */
export function showCertificates(status, clients, total) {
  byId('more-certificates').hidden = total <= clients.length;
  show(byId('certificates-shown'), `These are ${count(clients.length)} of at least ${count(total)}.`);
  show(byId('certificates'), table(status.certificates, ({name}) => name, [
    ['Certificate', 'prose lead', ({name}) => name],
    ['Expires (UTC)', '', ({not_after: end}) => new Date(end * 1000).toISOString().slice(0, 10)],
    ['Left', 'number', ({not_after: end, near_end: isNear}) => timeLeft(status, end, isNear)],
  ], 'None is loaded.'));
  show(byId('client-certificates'), table(clients, ({sha256}) => sha256, [
    ['Subject', 'prose lead', ({subject, rejected}) =>
      [subject, ...(rejected ? [' ', pill(`rejected: ${rejected.replace(/_/g, ' ')}`, 'bad')] : [])]],
    ['From', '', ({address}) => address],
    ['Last seen', 'number', ({last_seen: time}) => `${duration(status.now - time)} ago`],
    ['Left', 'number', ({not_after: end}) => timeLeft(status, end, end - status.now < 7 * DAY)],
  ], whyNoClients(status) || 'None lately.'));
}
