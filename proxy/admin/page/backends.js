// The backends, and what has happened to them.
import {byId, element, pill, show, table} from './dom.js';
import {count, duration, moment} from './format.js';

/**
 * @typedef {import('./page.js').Status} Status
 * @typedef {Status['backends'][number]} Backend
 * @typedef {{time: number, backend: string, what: string, why: string, marker?: number}} Event
 */

const COLORS = ['#3b74dc', '#17a398', '#e9a23b', '#9468d8', '#d867a4', '#7c9a35', '#7b8794'];
/** @type {Record<string, string>} */
const TONES = {ready: 'good', undrained: 'good', unknown: 'muted', silent: 'bad', down: 'bad'};

/** @type {(index: number) => string} */
export const colorOf = (index) => COLORS[index % COLORS.length];

/** @type {(backend: Backend) => string} */
export const stateOf = (backend) => backend.silent_since ? 'silent' : backend.state;

/**
 * Several backends may share a name.
 * @type {(backend: Backend) => string}
 */
export const titleOf = ({name, address}) => name === address ? name : `${name} (${address})`;

/** @type {(color: string) => HTMLElement} */
export function swatch(color) {
  const node = element('span', 'swatch');
  node.style.backgroundColor = color;
  return node;
}

/** @type {(state: string) => HTMLElement} */
const statePill = (state) => pill(state, TONES[state.replace('already ', '')] || 'warn');

/** @type {(status: Status, backend: Backend) => Status['drains'][number] | undefined} */
const drainOf = (status, {address}) =>
  status.drains.find((drain) => drain.address === address && !drain.ended);

/** @type {(status: Status, backend: Backend) => HTMLElement[]} */
function statePills(status, backend) {
  const drain = drainOf(status, backend);
  return [stateOf(backend), ...(drain ? [drain.finished ? 'drained' : 'draining'] : []),
    ...(backend.removed ? ['removed'] : [])].map(statePill);
}

/** @type {(status: Status, backend: Backend) => HTMLElement[]} */
function since(status, backend) {
  /** @type {(before: string, time: number) => HTMLElement} */
  const line = (before, time) => element('div', '', `${before}${moment(time, status.now)} `,
    element('span', 'muted', `(${duration(status.now - time)} ago)`));
  const unseen = backend.since_first_check && !['ready', 'unknown'].includes(backend.state);
  const drain = drainOf(status, backend);
  return [
    line(unseen ? `Already ${stateOf(backend)} when first checked, ` : '',
      backend.state === 'ready' ? backend.silent_since || backend.since :
        Math.min(backend.silent_since || Infinity, backend.since)),
    ...(drain && drain.began ? [line('Drain began ', drain.began)] : []),
    ...(drain && drain.finished && !drain.learnt_late ? [line('Drain finished ', drain.finished)] : []),
  ];
}

/** @type {(status: Status) => void} */
export function showBackends(status) {
  /** @type {(heading: string, value: (backend: Backend) => number) => import('./dom.js').Column<Backend>} */
  const tally = (heading, value) => [heading, 'number', (backend) => count(value(backend))];
  show(byId('backends'), table(status.backends, (backend) => backend.address, [
    ['Backend', 'lead', (backend, index) => [swatch(colorOf(index)), titleOf(backend)]],
    ['State', 'lead', (backend) => statePills(status, backend)],
    ['Reason', 'prose reason', (backend) => backend.reason],
    ['Since', 'prose since', (backend) => since(status, backend)],
    ['Version', '', (backend) => backend.version],
    ['Share', 'number', (backend) => `${count(backend.recent_share * 100)}%`],
    ...(status.mode === 'passthrough' ? [tally('Connections', (b) => b.open_tunnels)] : [
      tally('In flight', (b) => b.open_requests),
      tally('Watches', (b) => b.open_watches),
      tally('Tunnels', (b) => b.open_tunnels),
    ]),
  ], 'No backend has been found yet.'));
  const {streams, followers} = status.shared_watches;
  show(byId('shared-watches'), followers === 0 ? '' :
    `${count(streams)} of these watches ${streams === 1 ? 'is' : 'are'} shared, so clients have ` +
    `${count(followers)} more than the apiservers see.`);
}

/**
 * Oldest first. Those that took a backend out of service have a number, for the plots.
 * @type {(status: Status) => Event[]}
 */
export function eventsOf(status) {
  const changes = status.recent_changes.filter((c) => c.from !== 'unknown' || c.to !== 'ready')
    .map(({time, backend, from, to, reason, silent}) => ({
      time, backend, why: reason, leaves: from === 'ready',
      what: `${from === 'unknown' ? 'already ' : ''}${silent ? 'silent' : to}`,
    }));
  const drains = status.drains.flatMap(({address, began, finished, ended, learnt_late: isLate}) => {
    const known = status.backends.find((each) => each.address === address);
    const backend = known ? titleOf(known) : address;
    return [
      {time: began, backend, what: 'draining', why: 'an operator began a drain', leaves: true},
      {time: isLate ? 0 : finished, backend, what: 'drained', why: 'the drain has finished', leaves: false},
      {time: ended, backend, what: 'undrained', why: 'the drain was lifted', leaves: false},
    ].filter(({time}) => time);
  });
  let markers = 0;
  return [...changes, ...drains].sort((a, b) => a.time - b.time)
    .map(({leaves, ...event}) => leaves ? {...event, marker: ++markers} : event);
}

/** @type {(status: Status, events: Event[], plottedFrom: number) => void} */
export function showEvents(status, events, plottedFrom) {
  const shown = [...events].reverse().filter(({time}, index) => index < 10 || time >= plottedFrom);
  show(byId('changes'), table(shown, ({time, backend, what}) => `${time} ${backend} ${what}`, [
    ['When', 'lead', ({time}) => moment(time, status.now)],
    ['Backend', 'lead', ({backend}) => backend],
    ['State', 'lead', ({what}) => statePill(what)],
    ['Marker', '', ({marker, time}) => marker && time >= plottedFrom ? `${marker}` : []],
    ['Reason', 'prose', ({why}) => why],
  ], 'None so far.'));
}
