import { randomUUID } from 'node:crypto';
import type { ProcessHealth } from '../../domain/kubeadm/gate/node-health.js';
import type { Fault } from './faults.js';

const RESTART_SECONDS = 10;
const STARTING_SECONDS = 3;

/** A program under systemd or the kubelet, which starts it again whenever it exits. */
export class SimulatedProcess {
  running = false;
  /** It has been started, and not been disabled since. */
  enabled = false;
  startedAt = 0;
  restarts = 0;
  lastLog = '';
  container = '';
  config = '';
  fault?: Fault;
  private restartAt?: number;

  /** `onStart` gives the configuration that the process finds, and what that does to it. */
  constructor(private readonly onStart: () => { config: string; fault?: Fault }) {}

  start(now: number, restarts = 0): void {
    const { config, fault } = this.onStart();
    Object.assign(this, {
      config,
      fault,
      restarts,
      running: true,
      enabled: true,
      startedAt: now,
      restartAt: undefined,
    });
    this.container = randomUUID();
    this.lastLog = fault?.effect === 'exits' ? this.lastLog : (fault?.words ?? 'Started.');
  }

  stop({ disables } = { disables: true }): void {
    this.enabled &&= !disables;
    this.running = false;
    this.restartAt = undefined;
  }

  exit(now: number, words = 'Terminated.'): void {
    Object.assign(this, { running: false, lastLog: words, restartAt: now + RESTART_SECONDS });
  }

  tick(now: number): void {
    const { effect, seconds = 1, words } = this.fault ?? {};
    if (this.running && effect === 'exits' && now >= this.startedAt + seconds) this.exit(now, words);
    else if (this.restartAt !== undefined && now >= this.restartAt) this.start(now, this.restarts + 1);
  }

  answers(now: number): boolean {
    const { effect, seconds = 0 } = this.fault ?? {};
    return this.running && effect !== 'hangs' && now >= this.startedAt + (effect === 'slow' ? seconds : 0);
  }

  /** As the cluster sees it. */
  serves(now: number): boolean {
    return this.answers(now) && this.fault?.effect !== 'mute' && now >= this.startedAt + STARTING_SECONDS;
  }

  get health(): ProcessHealth {
    const { running, startedAt, restarts, lastLog } = this;
    return { running, startedAt, restarts, lastLog };
  }
}
