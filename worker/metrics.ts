import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { Controller } from './controller/controller.js';

export interface Metrics {
  registry: Registry;
  stepSeconds: Histogram<'step' | 'outcome'>;
  stepRetries: Counter<'step'>;
}

export function createMetrics(): Metrics {
  const registry = new Registry();
  const registers = [registry];
  collectDefaultMetrics({ register: registry });
  return {
    registry,
    stepSeconds: new Histogram({
      name: 'metalflow_step_duration_seconds',
      help: 'How long each attempt of a step took.',
      labelNames: ['step', 'outcome'],
      buckets: [0.05, 0.25, 1, 5, 15, 60, 300, 1800],
      registers,
    }),
    stepRetries: new Counter({
      name: 'metalflow_step_retries_total',
      help: 'Attempts of a step after its first.',
      labelNames: ['step'],
      registers,
    }),
  };
}

export function measureController(controller: Controller, registry: Registry): void {
  new Gauge({
    name: 'metalflow_resources',
    help: 'Resources by kind and state.',
    labelNames: ['kind', 'state'],
    registers: [registry],
    collect() {
      for (const { kind, phases } of controller.kinds) {
        for (const state of ['Ready', 'Reconciling', 'Stalled']) this.set({ kind, state }, 0);
        for (const phase of phases()) this.inc({ kind, state: phase ?? 'Reconciling' });
      }
    },
  });
  new Gauge({
    name: 'metalflow_leader',
    help: '1 on the Metalflow worker that signals.',
    registers: [registry],
    collect() {
      this.set(Number(controller.isLeading));
    },
  });
}
