// Names and reasons come from clients and backends, so they enter the page only as text nodes.
import {clock, plot} from './plot.js';

const REFRESH_MS = 2000;
const DAY = 86400;
const COLORS = ['#3b74dc', '#17a398', '#e9a23b', '#9468d8', '#d867a4', '#7c9a35', '#7b8794'];
const TONES = {ready: 'good', unknown: 'muted', frozen: 'bad', down: 'bad'};

const byId = (id) => document.getElementById(id);
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const count = (number) => Math.round(number).toLocaleString('en');
const colorOf = (index) => COLORS[index % COLORS.length];
const isPassthrough = (status) => status.mode === 'passthrough';

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

const note = (text) => element('p', 'muted', text);
const pill = (text, tone = TONES[text] ?? 'warn') => element('span', `pill ${tone}`, text);

// Leaves what has not changed alone, so that selected text and scroll positions survive.
function show(id, ...children) {
  const target = byId(id);
  const fresh = target.cloneNode();
  fresh.append(...children);
  if (!fresh.isEqualNode(target)) target.replaceChildren(...fresh.childNodes);
}

function duration(seconds) {
  const units = [['d', DAY], ['h', 3600], ['min', 60]];
  const [unit, size] = units.find(([, length]) => seconds >= 2 * length) ?? ['s', 1];
  return `${count(Math.max(0, Math.floor(seconds / size)))} ${unit}`;
}

function shareBar(share, color = '') {
  const filled = element('span', '');
  Object.assign(filled.style, {width: `${share * 100}%`, backgroundColor: color});
  return element('span', 'share', element('span', 'track', filled), `${count(share * 100)}%`);
}

// Each column is [heading, class, a function from a row and its index to the cell's content].
function table(rows, columns, whenEmpty) {
  if (rows.length === 0) return note(whenEmpty);
  const head = columns.map(([heading, className]) => element('th', className, heading));
  const body = rows.map((row, index) => element('tr', '', ...columns.map(
    ([, className, content]) => element('td', className, ...[content(row, index)].flat()))));
  return element('table', '',
    element('thead', '', element('tr', '', ...head)), element('tbody', '', ...body));
}

function showVerdict(verdict, tone, explanation = '') {
  show('verdict', pill(verdict, tone));
  show('alert', explanation);
  Object.assign(byId('alert'), {className: tone, hidden: !explanation});
  document.title = `kubefront: ${verdict}`;
}

function showHeader(status) {
  const uptime = duration(status.now - status.started);
  show('about', `${status.version} · ${status.mode} mode · up ${uptime}`);
  if (!status.ready) {
    showVerdict('not ready', 'bad', `Not ready: ${status.not_ready_reason}`);
  } else if (status.failing_open) {
    showVerdict('failing open', 'warn',
      'No backend passes its check, so those that still answer are in use. Look at etcd first.');
  } else {
    showVerdict('ready', 'good');
  }
}

function showTotals(status, samples) {
  const {backends} = status;
  const rate = sum(Object.values(samples.at(-1)?.backends ?? {}).map((load) => load.per_second));
  const moves = {...status.watch_resumptions, refresh: 0};
  const totals = [
    ['Usable backends', `${backends.filter((b) => b.usable).length} of ${backends.length}`],
    ['Client connections', count(status.connections)],
    ...(isPassthrough(status) ? [['Connections accepted', count(status.connections_accepted)]] : [
      ['Requests a second', rate < 10 ? rate.toFixed(1) : count(rate)],
      ['Requests retried', count(sum(Object.values(status.retries)))],
      ['Watches moved', count(sum(Object.values(moves)))],
    ]),
    ['Refusals', count(sum(Object.values(status.refusals)))],
  ];
  show('totals', ...totals.map(([name, value]) =>
    element('div', '', element('dt', '', name), element('dd', '', value))));
}

function backendLabel({name, address}, index) {
  const swatch = element('span', 'swatch');
  swatch.style.backgroundColor = colorOf(index);
  return [swatch, name, element('span', 'muted', name === address ? '' : ` ${address}`)];
}

function backendPills({state, draining, removed}) {
  return [state, draining && 'draining', removed && 'removed'].filter(Boolean).map((s) => pill(s));
}

function showBackends(status) {
  const tally = (heading, key) => [heading, 'number', (backend) => count(backend[key])];
  show('backends', table(status.backends, [
    ['Backend', '', backendLabel],
    ['State', '', backendPills],
    ['For', 'number', (backend) => duration(status.now - backend.since)],
    ['Reason', 'prose', (backend) => backend.reason],
    ['Version', '', (backend) => backend.version],
    ['Share, last minute', '', (backend, i) => shareBar(backend.recent_share, colorOf(i))],
    ...(isPassthrough(status) ? [tally('Connections', 'open_tunnels')] : [
      tally('In flight', 'open_requests'),
      tally('Watches', 'open_watches'),
      tally('Tunnels', 'open_tunnels'),
    ]),
  ], 'No backend has been found yet.'));
}

function showPlot(id, title, key, status, samples) {
  show(`${id}-title`, title);
  show(`${id}-plot`, samples.length < 2 ? note('Collecting the first samples…') : plot({
    title,
    width: byId(`${id}-plot`).clientWidth,
    times: samples.map((sample) => sample.time),
    series: status.backends.map(({name, address}, index) => ({
      label: name,
      color: colorOf(index),
      values: samples.map((sample) => sample.backends[address]?.[key] ?? 0),
    })),
    events: status.recent_changes.filter((change) => change.from === 'ready')
      .map(({time, backend, to}) => ({time, label: `${backend} ${to}`})),
  }));
}

function showChanges(status) {
  const changes = status.recent_changes.filter((c) => c.from !== 'unknown' || c.to !== 'ready');
  const when = (time) => status.now - time < DAY ? clock(time) : `${duration(status.now - time)} ago`;
  show('changes', table(changes.reverse().slice(0, 10), [
    ['When', 'muted', (change) => when(change.time)],
    ['Backend', '', (change) => change.backend],
    ['Became', '', (change) => pill(change.to)],
    ['Reason', 'prose', (change) => change.reason],
  ], 'None since the start.'));
}

function showUsers(status) {
  const whenEmpty = isPassthrough(status) ? 'Passthrough mode cannot see users.' : 'None lately.';
  show('users', status.users === null ?
    note('User names are shown only on this machine, at a loopback address.') :
    table(status.users, [
      ['User', 'prose', (user) => user.name],
      ['Share of requests', '', (user) => shareBar(user.recent_share)],
    ], whenEmpty));
}

function showCertificates(status) {
  const timeLeft = ({not_after: expiry}) => {
    const left = expiry - status.now;
    if (left <= 0) return pill('expired', 'bad');
    return left < 30 * DAY ? pill(duration(left), 'warn') : duration(left);
  };
  show('certificates', table(status.certificates, [
    ['Certificate', 'prose', (certificate) => certificate.name],
    ['Expires', '', ({not_after: expiry}) => new Date(expiry * 1000).toISOString().slice(0, 10)],
    ['Left', 'number', timeLeft],
  ], 'None is loaded.'));
}

function render(status, {samples}) {
  const [rateTitle, openTitle] = isPassthrough(status) ?
    ['New connections a second', 'Open connections'] : ['Requests a second', 'Open watches'];
  showHeader(status);
  showTotals(status, samples);
  showBackends(status);
  showPlot('rate', `${rateTitle}, by backend`, 'per_second', status, samples);
  showPlot('open', `${openTitle}, by backend`, 'open', status, samples);
  showChanges(status);
  showUsers(status);
  showCertificates(status);
}

async function fetchJson(path) {
  const response = await fetch(path, {signal: AbortSignal.timeout(10000)});
  if (!response.ok) throw new Error(`${path} answered ${response.status}`);
  return response.json();
}

async function refresh() {
  const answers = await Promise.all(['status', 'history'].map(fetchJson)).catch(() => null);
  setTimeout(refresh, REFRESH_MS);
  document.querySelector('main').classList.toggle('stale', !answers);
  if (answers) {
    render(...answers);
  } else {
    showVerdict('unreachable', 'bad', 'kubefront does not answer. What is shown below is stale.');
  }
}

refresh();
