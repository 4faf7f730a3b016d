// The rules, and the queue of large lists.
import {byId, element, pill, show, table} from './dom.js';
import {count, duration} from './format.js';

/**
 * @typedef {import('./page.js').Status} Status
 * @typedef {{
 *   name: string, match: object | null, action: string, selectors: string, by: string,
 *   block?: boolean, count_only?: boolean, expires: number, matched: number, delayed: number,
 *   refused: number}} Rule
 */

/** @type {(status: Status, rule: Rule) => HTMLElement[]} */
function describe(status, rule) {
  if (!rule.match) return [element('div', 'name', rule.name)];
  const details = [rule.selectors || 'every request', rule.by && `by ${rule.by}`,
    rule.expires && `ends in ${duration(rule.expires - status.now)}`];
  const tone = rule.count_only || rule.refused === 0 ? 'good' : rule.block ? 'bad' : 'warn';
  return [
    element('div', 'name', rule.name, ' ', pill(rule.action, tone)),
    element('div', 'muted', details.filter(Boolean).join(' · ')),
  ];
}

/** @type {(status: Status) => void} */
export function showRules(status) {
  show(byId('rules'), table(status.rules, ({name}) => name, [
    ['Rule', 'prose lead', (rule) => describe(status, rule)],
    ['Matched', 'number', ({matched}) => count(matched)],
    ['Delayed', 'number', ({delayed}) => count(delayed)],
    ['Refused', 'number', ({refused}) => count(refused)],
  ], 'None.'));
  const {limit, running, waiting, delayed} = status.list_queue;
  show(byId('list-queue'), status.mode === 'passthrough' ? '' :
    `Large lists: ${count(running)} running, with a limit of ${count(limit)}; ` +
    `${count(waiting)} waiting; ${count(delayed)} delayed so far.`);
}
