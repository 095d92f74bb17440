import type { KubeadmActivities } from '../../activities/kubeadm/activities.js';
import { HOST_STEP, quickStepsOf, stepsOf } from '../convergence/steps.js';

export const steps = stepsOf<KubeadmActivities>(HOST_STEP);

/** For steps that wait a while themselves: their cause belongs in the status after one more try, not four. */
export const waits = stepsOf<KubeadmActivities>({ ...HOST_STEP, retry: { ...HOST_STEP.retry, maximumAttempts: 2 } });

export const { announceStep } = quickStepsOf<KubeadmActivities>();
