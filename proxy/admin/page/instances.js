// The instances whose traffic the page covers.
import {byId, pill, show, table} from './dom.js';
import {count, duration} from './format.js';

/**
 * @typedef {{name: string, address: string, old_process: boolean, answered: boolean,
 *   problem: string, version: string, ready: boolean, uptime: number, connections: number}} Instance
 */

/** @type {(instance: Instance) => HTMLElement} */
function statePill({answered, old_process: isOld, ready}) {
  if (!answered) return pill('no answer', 'bad');
  if (isOld) return pill('finishing', 'muted');
  return ready ? pill('ready', 'good') : pill('not ready', 'bad');
}

/** @type {(instances: Instance[]) => void} */
export function showInstances(instances) {
  byId('instances-section').hidden = instances.length < 2;
  show(byId('instances'), table(instances, ({name, address}) => `${name} ${address}`, [
    ['Instance', 'lead', ({name, address}) => name ? `${name} (${address})` : address],
    ['State', 'lead', statePill],
    ['Reason', 'prose', ({problem}, index) => index === 0 ? 'It serves this page.' : problem],
    ['Version', '', ({answered, version}) => answered ? version : []],
    ['Up', 'number', ({answered, uptime}) => answered ? duration(uptime) : []],
    ['Connections', 'number', ({answered, connections}) => answered ? count(connections) : []],
  ], ''));
}
