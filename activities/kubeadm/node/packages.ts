import type { KubeadmHost } from '../../../adapters/kubeadm/kubeadm-host.js';
import { kubernetesPackage } from '../../../domain/features/kubernetes/index.js';
import type { HoldItem, PackageItem } from '../../../domain/node/items.js';
import type { PackageWish } from '../../../domain/ssh/packages.js';
import { proxyOf, type StepScope } from '../step-scope.js';
import type { NodeTarget } from './target.js';

export async function installPackageItems(
  { host, readProxy }: Pick<NodeTarget, 'host' | 'readProxy'>,
  packages: PackageItem[],
  holds: Pick<HoldItem, 'name' | 'notedIn'>[],
): Promise<void> {
  if (packages.length + holds.length === 0) return;
  const { os } = host;
  const proxy = packages.length ? await readProxy() : undefined;
  const first = packages.filter(({ isPrerequisite }) => isPrerequisite);
  if (first.length)
    await os.packages.ensure(
      first.map(({ name }) => ({ name })),
      { proxy },
    );

  for (const { name, notedIn } of holds) if (notedIn) await os.files.write(notedIn, name);
  const rest = packages.filter((item) => !first.includes(item));
  const wishes = [...new Set([...rest, ...holds].map(({ name }) => name))].map((name): PackageWish => {
    const { version } = rest.find((item) => item.name === name) ?? {};
    return { name, version, hold: version !== undefined || holds.some((hold) => hold.name === name) };
  });
  const { repository } = rest.find((item) => item.repository) ?? {};
  const extras = [...new Set(rest.flatMap((item) => item.extras ?? []))];
  if (wishes.length) await os.packages.ensure(wishes, { repository, extras, proxy });
}

/** Takes these of Kubernetes' packages to the plan's version, and holds them there. */
export function installKubernetes(scope: StepScope, host: KubeadmHost, names: string[]): Promise<void> {
  const packages = names.map((name) => kubernetesPackage(scope.settings, name));
  return installPackageItems({ host, readProxy: () => proxyOf(scope) }, packages, []);
}
