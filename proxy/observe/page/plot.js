// A stacked area plot, drawn as SVG.
const HEIGHT = 190;
const MARGIN = {top: 20, right: 8, bottom: 20, left: 44};

export const clock = (time, options = {}) =>
  new Date(time * 1000).toLocaleTimeString([], {hourCycle: 'h23', ...options});

function shape(tag, attributes, ...children) {
  const node = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// The smallest of 1, 2, 5, 10, 20... that is at least `value`.
function roundStep(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= value);
}

function valueAxis(step, top, y, right) {
  const parts = [];
  for (let value = 0; value <= top; value += step) {
    const label = value.toLocaleString('en', {notation: 'compact'});
    parts.push(
      shape('line', {class: 'grid', x1: MARGIN.left, x2: right, y1: y(value), y2: y(value)}),
      shape('text', {x: MARGIN.left - 8, y: y(value) + 4, 'text-anchor': 'end'}, label));
  }
  return parts;
}

function timeAxis(start, end, x, right) {
  const step = [15, 30, 60, 120].find((seconds) => x(start + seconds) - x(start) >= 80) ?? 300;
  const parts = [];
  for (let time = Math.ceil(start / step) * step; x(time) <= right - 20; time += step) {
    const label = clock(time, {timeStyle: step < 60 ? 'medium' : 'short'});
    parts.push(shape('text', {x: x(time), y: HEIGHT - 4, 'text-anchor': 'middle'}, label));
  }
  return parts;
}

function bands(times, series, x, y) {
  let floor = times.map(() => 0);
  const points = (values) => values.map((value, i) => `${x(times[i])},${y(value)}`);
  return series.map(({label, color, values}) => {
    const ceiling = floor.map((value, i) => value + values[i]);
    const outline = [...points(ceiling), ...points(floor).reverse()].join(' ');
    floor = ceiling;
    return shape('polygon', {class: 'band', fill: color, points: outline}, shape('title', {}, label));
  });
}

function markers(events, x, right) {
  const parts = [];
  let freeFrom = 0;
  for (const {time, label} of events) {
    const at = x(time);
    const line = {class: 'failover', x1: at, x2: at, y1: MARGIN.top - 4, y2: HEIGHT - MARGIN.bottom};
    parts.push(shape('line', line, shape('title', {}, label)));
    const halfWidth = label.length * 3.3;
    const middle = Math.max(halfWidth, Math.min(at, right - halfWidth));
    if (middle - halfWidth < freeFrom) continue;
    const place = {class: 'failover-label', x: middle, y: 11, 'text-anchor': 'middle'};
    parts.push(shape('text', place, label));
    freeFrom = middle + halfWidth;
  }
  return parts;
}

// `series` is [{label, color, values}] with a value for each of at least two `times`; `events` is
// [{time, label}].
export function plot({title, width, times, series, events}) {
  const [start, end] = [times[0], times.at(-1)];
  const peak = Math.max(1, ...times.map((_, i) => series.reduce((sum, s) => sum + s.values[i], 0)));
  const step = roundStep(peak / 4);
  const top = Math.ceil(peak / step) * step;
  const right = width - MARGIN.right;
  const x = (time) => MARGIN.left + (right - MARGIN.left) * (time - start) / (end - start);
  const y = (value) => MARGIN.top + (HEIGHT - MARGIN.top - MARGIN.bottom) * (1 - value / top);
  return shape('svg', {width, height: HEIGHT, role: 'img', 'aria-label': title},
    ...valueAxis(step, top, y, right),
    ...timeAxis(start, end, x, right),
    ...bands(times, series, x, y),
    ...markers(events.filter(({time}) => time >= start && time <= end), x, right));
}
