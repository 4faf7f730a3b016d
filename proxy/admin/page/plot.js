// A stacked area plot, drawn as SVG, with a legend that gives the values at a cursor.
import {swatch} from './backends.js';
import {element, note, show} from './dom.js';
import {clock, moment, sum} from './format.js';

/**
 * @typedef {{label: string, color: string, values: number[]}} Series
 * @typedef {{title: string, times: number[], end: number, series: Series[],
 *   events: import('./backends.js').Event[], format: (value: number) => string}} Data
 * @typedef {(value: number) => number} Scale
 */

const HEIGHT = 170;
const MARGIN = {top: 20, right: 8, bottom: 20, left: 40};
const SAMPLE_SECONDS = 5;
const LONGEST_STEP = 7;  // samples that are further apart have a gap between them

/** @type {(tag: string, attributes: Record<string, string | number>, ...children: import('./dom.js').Content[]) => SVGElement} */
function shape(tag, attributes, ...children) {
  const node = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, `${value}`);
  node.append(...children);
  return node;
}

/** @type {(className: string, at: number) => SVGElement} */
const upright = (className, at) =>
  shape('line', {class: className, x1: at, x2: at, y1: MARGIN.top - 4, y2: HEIGHT - MARGIN.bottom});

/**
 * The smallest of 1, 2, 5, 10, 20... that is at least `value`.
 * @type {Scale}
 */
function roundStep(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return power * ([1, 2, 5].find((factor) => factor * power >= value) || 10);
}

/** @type {(step: number, top: number, y: Scale, right: number) => SVGElement[]} */
function valueAxis(step, top, y, right) {
  const parts = [];
  for (let value = 0; value <= top; value += step) {
    const label = value.toLocaleString('en', {notation: 'compact'});
    parts.push(
      shape('line', {class: 'grid', x1: MARGIN.left, x2: right, y1: y(value), y2: y(value)}),
      shape('text', {x: MARGIN.left - 6, y: y(value) + 4, 'text-anchor': 'end'}, label));
  }
  return parts;
}

/** @type {(start: number, end: number, x: Scale, right: number) => SVGElement[]} */
function timeAxis(start, end, x, right) {
  const step = [15, 30, 60, 120].find((seconds) => x(start + seconds) - x(start) >= 70) || 300;
  const parts = [];
  for (let time = Math.ceil(start / step) * step; time <= end && x(time) <= right - 20; time += step) {
    const label = clock(time, step < 60 ? {second: '2-digit'} : {});
    parts.push(shape('text', {x: x(time), y: HEIGHT - 4, 'text-anchor': 'middle'}, label));
  }
  return parts;
}

/**
 * Each sample is a step over the time that it covers.
 * @type {(data: Data, x: Scale, y: Scale) => SVGElement[]}
 */
function bands({times, series}, x, y) {
  const floor = times.map(() => 0);
  return series.map(({color, values}) => shape('path', {class: 'band', fill: color, d: times.map((time, i) => {
    const from = i > 0 && time - times[i - 1] <= LONGEST_STEP ? times[i - 1] : time - SAMPLE_SECONDS;
    const bottom = floor[i];
    floor[i] += values[i];
    return values[i] ? `M${x(from)},${y(bottom)}V${y(floor[i])}H${x(time)}V${y(bottom)}Z` : '';
  }).join('')}));
}

/** @type {(data: Data, x: Scale) => SVGElement[]} */
function gaps({times, end}, x) {
  return times.flatMap((from, i) => {
    const isLast = i + 1 === times.length;
    const next = isLast ? end : times[i + 1];
    if (next - from <= LONGEST_STEP) return [];
    const width = x(isLast ? end : next - SAMPLE_SECONDS) - x(from);
    const label = {x: x(from) + width / 2, y: HEIGHT / 2, 'text-anchor': 'middle'};
    return [
      shape('rect', {class: 'gap', x: x(from), width, y: MARGIN.top, height: HEIGHT - MARGIN.top - MARGIN.bottom}),
      ...(width > 45 ? [shape('text', label, 'no data')] : [])];
  });
}

/**
 * Markers that are close together share a label, such as "2–4".
 * @type {(events: Data['events'], x: Scale, right: number) => SVGElement[]}
 */
function markers(events, x, right) {
  /** @type {{at: number, first?: number, last?: number}[]} */
  const labels = [];
  for (const {time, marker} of events) {
    const at = Math.min(x(time), right - 10);
    const previous = labels[labels.length - 1];
    if (previous && at - previous.at < 36) previous.last = marker;
    else labels.push({at, first: marker});
  }
  return [
    ...events.map(({time}) => upright('failover', x(time))),
    ...labels.map(({at, first, last}) => shape('text',
      {class: 'failover-label', x: at, y: 11, 'text-anchor': 'middle'}, last ? `${first}–${last}` : `${first}`))];
}

export class Plot {
  /** @param {HTMLElement} section */
  constructor(section) {
    /** @type {Data | null} */
    this.data = null;
    this.cursorTime = Infinity;  // the latest sample, with no line
    this.heading = element('h2', '');
    this.area = element('div', 'plot');
    this.legend = element('div', 'legend');
    section.append(this.heading, this.area, this.legend);

    this.area.tabIndex = 0;
    this.area.setAttribute('role', 'slider');
    this.area.onpointerdown = this.area.onpointermove = (event) =>
      this.moveTo(this.timeAt(event.clientX - this.area.getBoundingClientRect().left));
    this.area.onpointerleave = ({pointerType}) => {
      // A finger leaves as soon as it has tapped.
      if (pointerType !== 'touch' && document.activeElement !== this.area) this.moveTo(Infinity);
    };
    this.area.onblur = () => this.moveTo(Infinity);
    this.area.onfocus = () => {
      this.step(0);
      // The values are in the legend, which a small screen would leave below its edge.
      if (this.area.matches(':focus-visible')) section.scrollIntoView({block: 'nearest'});
    };
    this.area.onkeydown = (event) => {
      /** @type {Record<string, number>} */
      const steps = {ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1,
        PageDown: -12, PageUp: 12, Home: -Infinity, End: Infinity};
      if (!(event.key in steps) || event.altKey) return;
      event.preventDefault();
      this.step(steps[event.key]);
    };
    addEventListener('resize', () => this.draw());
  }

  /** @param {Data} data */
  update(data) {
    this.data = data;
    this.draw();
  }

  /** @type {(time: number) => void} */
  moveTo(time) {
    this.cursorTime = time;
    this.draw();
  }

  /** @type {(samples: number) => void} */
  step(samples) {
    if (!this.data) return;
    const {times} = this.data;
    this.moveTo(times[Math.max(0, Math.min(times.length - 1, this.cursorIndex(times) + samples))]);
  }

  /** @type {(times: number[]) => number} */
  cursorIndex(times) {
    const index = times.findIndex((time) => time >= this.cursorTime);
    return index < 0 ? times.length - 1 : index;
  }

  /** @type {Scale} */
  timeAt(left) {
    if (!this.data) return Infinity;
    const start = this.data.times[0] - SAMPLE_SECONDS;
    const width = this.area.clientWidth - MARGIN.left - MARGIN.right;
    return start + (this.data.end - start) * (left - MARGIN.left) / width;
  }

  draw() {
    const {data} = this;
    if (!data) return;
    show(this.heading, data.title);
    this.area.setAttribute('aria-label', `${data.title}: the time to read`);
    if (data.times.length === 0) return show(this.area, note('Collecting the first samples…'));
    const index = this.cursorIndex(data.times);
    const events = data.events.filter(({marker, time}) => marker && time >= data.times[0] - SAMPLE_SECONDS);
    show(this.area, this.picture(data, events, index));
    this.showLegend(data, events, index);
  }

  /** @type {(data: Data, events: Data['events'], index: number) => SVGElement} */
  picture(data, events, index) {
    const {times, series, end} = data;
    const start = times[0] - SAMPLE_SECONDS;
    const peak = Math.max(1, ...times.map((_, i) => sum(series.map(({values}) => values[i]))));
    const step = roundStep(peak / 4);
    const top = Math.ceil(peak / step) * step;
    const width = Math.max(this.area.clientWidth, 2 * MARGIN.left);  // it is 0 while not laid out
    const right = width - MARGIN.right;
    /** @type {Scale} */
    const x = (time) => MARGIN.left + (right - MARGIN.left) * (time - start) / (end - start);
    /** @type {Scale} */
    const y = (value) => MARGIN.top + (HEIGHT - MARGIN.top - MARGIN.bottom) * (1 - value / top);
    const cursor = this.cursorTime === Infinity ? [] : [upright('cursor', x(times[index] - SAMPLE_SECONDS / 2))];
    return shape('svg', {width, height: HEIGHT, 'aria-hidden': 'true'},
      ...[valueAxis(step, top, y, right), timeAxis(start, end, x, right),
        bands(data, x, y), gaps(data, x), markers(events, x, right), cursor].map((parts) => shape('g', {}, ...parts)));
  }

  /** @type {(data: Data, events: Data['events'], index: number) => void} */
  showLegend({times, end, series, format}, events, index) {
    const after = index > 0 ? times[index - 1] : -Infinity;
    const lines = [
      element('div', 'time', moment(times[index], end)),
      ...series.map(({label, color, values}) => element('div', 'series',
        swatch(color), element('span', '', `${label} `), element('b', '', format(values[index])))),
      ...events.filter(({time}) => time > after && time <= times[index]).map(
        ({marker, backend, what}) => element('div', 'bad', `Marker ${marker}: ${backend} ${what}`)),
    ];
    const attributes = {min: 0, max: times.length - 1, now: index,
      text: lines.map((line) => line.textContent).join(', ')};
    for (const [name, value] of Object.entries(attributes)) {
      this.area.setAttribute(`aria-value${name}`, `${value}`);
    }
    show(this.legend, ...lines);
  }
}
