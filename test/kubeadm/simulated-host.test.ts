import { simulatedHosts } from '../../lab/simulated/hosts.js';
import { useSimulatedSite } from '../support/simulated.js';
import { testHostContract } from './host-contract.js';

describe('a simulated host', () => {
  const { site, running } = useSimulatedSite();
  testHostContract(test, async () => ({
    provisioning: await (await running(['cp'])).read(),
    hosts: simulatedHosts(site.url),
  }));
});
