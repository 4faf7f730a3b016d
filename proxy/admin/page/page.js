// Polls the admin listener, and shows the verdict, the totals and the plots.
import {colorOf, eventsOf, showBackends, showEvents, stateOf, titleOf} from './backends.js';
import {secretOfLink, showCallers, showCertificates, whyNoClients} from './clients.js';
import {byId, element, pill, show} from './dom.js';
import {count, duration, moment, rate, sum} from './format.js';
import {showInstances} from './instances.js';
import {Plot} from './plot.js';
import {showRules} from './rules.js';

/**
 * @typedef {{
 *   version: string, mode: string, now: number, started: number, ready: boolean,
 *   warnings: string[], not_ready_reason: string, failing_open: boolean, connections: number,
 *   connections_failed: number, local_failures: number, users: object[] | null,
 *   retries: Record<string, number>, watch_resumptions: Record<string, number>,
 *   refusals: Record<string, number>,
 *   certificates: {name: string, not_after: number, near_end: boolean}[],
 *   shared_watches: {streams: number, followers: number},
 *   instances: import('./instances.js').Instance[],
 *   rules: import('./rules.js').Rule[],
 *   list_queue: {limit: number, running: number, waiting: number, delayed: number},
 *   drains: {address: string, began: number, finished: number, ended: number,
 *     learnt_late: boolean}[],
 *   recent_changes: {time: number, backend: string, from: string, to: string, reason: string,
 *     silent: boolean}[],
 *   backends: {name: string, address: string, state: string, reason: string, version: string,
 *     since: number, since_first_check: boolean, silent_since: number, usable: boolean,
 *     draining: boolean, removed: boolean, recent_share: number, failures: number,
 *     open_requests: number, open_watches: number, open_tunnels: number}[]}} Status
 * @typedef {{per_second: number, failures_per_second: number, open: number}} Load
 * @typedef {{time: number, backends: Record<string, Load>, local: Load}} Sample
 */

// Together, these tell within 5 s that kubefront has stopped answering. It may itself wait 2 s for
// a peer.
const REFRESH_MS = 1500;
const TIMEOUT_MS = 3000;
const PLOTTED_SECONDS = 600;
const OWN_COLOR = '#c0262d';

const plots = ['rate', 'failures', 'open'].map((name) => new Plot(byId(`${name}-plot`)));
/** @type {Sample[]} */
let samples = [];
/** @type {{status: Status, at: number} | null} */
let lastAnswer = null;
let certificateLimit = 10;

/** @type {(verdict: string, tone: string, explanation?: string, title?: string) => void} */
function showVerdict(verdict, tone, explanation = '', title = verdict) {
  show(byId('verdict'), pill(verdict, tone));
  show(byId('alert'), explanation);
  Object.assign(byId('banner'), {className: tone, hidden: !explanation});
  document.title = `kubefront: ${title}`;
}

/** @type {(status: Status) => void} */
function showHeader(status) {
  const {backends} = status;
  const uptime = duration(status.now - status.started);
  show(byId('about'), `${status.version} · ${status.mode} mode · up ${uptime}`);
  const out = backends.filter((b) => !b.usable && !b.removed);
  const which = out.map((b) => `${titleOf(b)} is ${b.draining ? 'drained' : stateOf(b)}`).join(', ');
  const warnings = status.warnings.map((warning) => ` Also, ${warning}.`).join('');
  if (!status.ready) {
    showVerdict('not ready', 'bad', `Not ready: ${status.not_ready_reason}. ${which}`);
  } else if (status.failing_open) {
    showVerdict('failing open', 'warn',
      `No backend passes its check, so those that still answer are in use. Look at etcd first. ${which}`);
  } else if (out.length > 0) {
    const usable = backends.filter((backend) => backend.usable).length;
    showVerdict('degraded', 'warn',
      `Serving from ${usable} of ${backends.length} backends: ${which}.${warnings}`, which);
  } else if (status.warnings.length > 0) {
    showVerdict('needs attention', 'warn', `Serving, but ${status.warnings.join('. Also, ')}.`);
  } else {
    showVerdict('ready', 'good');
  }
}

/** @type {(status: Status) => void} */
function showTotals(status) {
  const {backends} = status;
  const loads = samples.slice(-1).flatMap((last) => [last.local, ...Object.values(last.backends)]);
  const started = sum(loads.map((load) => load.per_second));
  const failing = sum(loads.map((load) => load.failures_per_second));
  const failed = status.connections_failed + status.local_failures + sum(backends.map((b) => b.failures));
  const passthrough = status.mode === 'passthrough';
  const totals = [
    ['Usable backends', `${backends.filter((b) => b.usable).length} of ${backends.length}`],
    ['Client connections', count(status.connections)],
    [passthrough ? 'New connections a second' : 'Requests a second', rate(started)],
    ['Failures a second', rate(failing), failing > 0 ? 'bad' : ''],
    [passthrough ? 'Failed connections' : 'Failed requests', count(failed)],
    ...(passthrough ? [] : [
      ['Requests retried', count(sum(Object.values(status.retries)))],
      ['Watches moved', count(sum(Object.values({...status.watch_resumptions, refresh: 0})))],
    ]),
    ['Limits enforced', count(sum(Object.values(status.refusals)))],
  ];
  show(byId('totals'), ...totals.map(([name, value, tone]) =>
    element('div', '', element('dt', '', name), element('dd', tone, value))));
}

/** @type {(status: Status, end: number) => void} */
function showPlots(status, end) {
  /** @type {(key: keyof Load) => import('./plot.js').Series[]} */
  const seriesOf = (key) => [
    ...status.backends.map((backend, index) => ({
      label: titleOf(backend),
      color: colorOf(index),
      values: samples.map(({backends}) => backend.address in backends ? backends[backend.address][key] : 0),
    })),
    ...(key === 'open' ? [] :
      [{label: 'kubefront itself', color: OWN_COLOR, values: samples.map(({local}) => local[key])}]),
  ];
  const titles = status.mode === 'passthrough' ?
    ['New connections a second', 'Failed connections a second', 'Open connections'] :
    ['Requests a second', 'Failures a second (429 and 5xx)', 'Open watches on the apiservers'];
  const common = {times: samples.map(({time}) => time), end, events: eventsOf(status)};
  plots[0].update({...common, title: titles[0], series: seriesOf('per_second'), format: rate});
  plots[1].update({...common, title: titles[1], series: seriesOf('failures_per_second'), format: rate});
  plots[2].update({...common, title: titles[2], series: seriesOf('open'), format: count});
  showEvents(status, common.events, samples.length > 0 ? samples[0].time - 5 : end);
}

/** @type {(path: string) => Promise<any>} */
async function fetchJson(path) {
  const secret = secretOfLink();
  const deadline = new AbortController();
  const timer = setTimeout(() => deadline.abort(), TIMEOUT_MS);
  try {
    const headers = new Headers(secret ? {authorization: `Bearer ${secret}`} : {});
    const response = await fetch(path, {signal: deadline.signal, headers});
    if (!response.ok) throw new Error(`${path} answered ${response.status}`);
    return await response.json();
  } finally {
    clearTimeout(timer);
  }
}

/** @type {() => Promise<any[]>} */
async function fetchAll() {
  const status = await fetchJson('status');
  const lists = ['callers?limit=10', `client-certificates?limit=${certificateLimit}`];
  return [status, ...await Promise.all(['history', ...(whyNoClients(status) ? [] : lists)].map(fetchJson))];
}

/** @type {(answers: any[]) => void} */
function showAnswers([status, history, {callers} = {callers: []}, clients = {certificates: [], total: 0}]) {
  lastAnswer = {status, at: Date.now()};
  // A new process knows nothing of the old one's samples, so this page keeps them.
  const first = history.samples.length > 0 ? history.samples[0].time : status.now;
  samples = [...samples.filter(({time}) => time < first && time >= status.now - PLOTTED_SECONDS), ...history.samples];
  show(byId('age'));
  showHeader(status);
  showTotals(status);
  showInstances(status.instances);
  showBackends(status);
  showPlots(status, Math.max(status.now, ...samples.map(({time}) => time)));
  showCallers(status, callers);
  showRules(status);
  showCertificates(status, clients.certificates, clients.total);
}

function showNoAnswer() {
  if (!lastAnswer) return showVerdict('unreachable', 'bad', 'kubefront does not answer.');
  const {status, at} = lastAnswer;
  const age = (Date.now() - at) / 1000;
  showVerdict('unreachable', 'bad',
    `kubefront does not answer. What follows is its last answer, from ${moment(status.now, status.now + age)}.`);
  show(byId('age'), `That was ${duration(age)} ago.`);
  showPlots(status, status.now + Math.min(age, PLOTTED_SECONDS));
}

async function refresh() {
  const answers = await fetchAll().catch(() => null);
  setTimeout(refresh, REFRESH_MS);
  document.body.classList.toggle('stale', !answers);
  if (answers) showAnswers(answers);
  else showNoAnswer();
}

byId('more-certificates').onclick = ({target}) => {
  if (target instanceof HTMLButtonElement) certificateLimit *= 10;
};
refresh();
