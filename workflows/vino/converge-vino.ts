import type { VinoActivities } from '../../activities/vino/activities.js';
import type { ResourceRef } from '../../domain/resource/object.js';
import { ready, reconciling, type State } from '../../domain/resource/status.js';
import { quickStepsOf } from '../convergence/steps.js';
import { untilSettled } from '../convergence/until-settled.js';
import { StepRunner } from './step-runner.js';

const { surveyVino, addVinoFinalizer, removeVinoFinalizer, reportVino } = quickStepsOf<VinoActivities>();

/** A step runs only if some host needs it, and then for all that do. A host that is held up drops out of the later ones. */
export async function convergeVino(ref: ResourceRef): Promise<State | undefined> {
  let steps: StepRunner | undefined;

  return untilSettled(
    ref,
    async (pass) => {
      steps = undefined;
      const vino = await surveyVino('Read the Vino, its hosts and its objects', ref);
      if (!vino) return;
      pass.workOn(vino.revision);
      if (vino.isNew) await pass.report(reconciling('Progressing', 'Reconciliation progressing'));
      steps = new StepRunner(vino.revision, vino.plan);
      if (!vino.hasFinalizer && !vino.isDeleting && steps.hasValidSpec)
        await addVinoFinalizer('Add the finalizer', vino.revision);

      await steps.mustDo('applyDaemonSet', 'Create or update the builder DaemonSet');
      await steps.mayDo('claimNodes', 'Claim the nodes that have a builder pod');
      await steps.mustDo('allocateAddresses', 'Allocate addresses, MACs and DHCP blocks');
      await steps.mayDo('annotateNodes', 'Tell each builder which VMs to create');
      await steps.mayDo('publishVms', 'Write the Secrets and BareMetalHosts of built VMs');

      await steps.mayDo('deleteSurplusHosts', 'Delete unwanted BareMetalHosts that are not in use');
      await steps.mayDo('deleteSurplusSecrets', 'Delete the Secrets of BareMetalHosts that are gone');
      await steps.mayDo('releaseNodes', 'Take the annotation off nodes that have left');
      await steps.mustDo('deleteDaemonSet', 'Delete the builder DaemonSet');
      await steps.mayDo('releaseAddresses', 'Release the addresses that nothing uses');

      steps.finish();
      if (vino.isDeleting) await removeVinoFinalizer('Remove the finalizer', vino.revision);
      else await pass.report(ready('ReconciliationSucceeded', 'Reconciliation succeeded'));
    },
    (target, state) => reportVino(`Status: ${state.phase}, ${state.reason}`, target, state, steps?.stages),
  );
}
