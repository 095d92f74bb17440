import { simulatedHosts } from '../../lab/simulated/hosts.js';
import { useSimulatedSite } from '../support/simulated.js';
import { testHostContract } from './host-contract.js';

describe('a simulated host', () => {
  const { site, running } = useSimulatedSite({ keepsClusters: true });
  let cluster;
  beforeAll(async () => void (cluster = await running(['cp'])));
  testHostContract(test, async () => ({
    provisioning: await cluster.read(),
    hosts: simulatedHosts(site.url),
  }));
});
