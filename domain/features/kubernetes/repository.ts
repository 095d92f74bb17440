import { minorOf } from '../../node/version.js';
import { aptUrl } from '../../resource/url-fields.js';
import { z } from '../../resource/zod.js';

const PROJECT_REPOSITORY = 'https://pkgs.k8s.io/core:/stable:/v{minor}/deb/';
/** One key signs every minor's packages. When its life is extended, older minors may keep the copy that expires. */
const MINOR_WITH_CURRENT_KEY = 36;

export const packageRepository = z.strictObject({
  url: aptUrl.optional().describe('A flat apt repository. {minor} stands for the minor version, such as 1.34.'),
  keyUrl: aptUrl.optional().describe('Its signing key. The default is Release.key in the repository.'),
  useHostSources: z.boolean().optional().describe("Adds no repository: the hosts' own sources have the packages."),
});

type PackageRepository = z.output<typeof packageRepository>;

export function packageRepositoryOf(
  { packageRepository = {} }: { packageRepository?: PackageRepository },
  version: string,
): { url: string; keyUrl: string } | undefined {
  if (packageRepository.useHostSources) return undefined;
  const { url = PROJECT_REPOSITORY, keyUrl = `${url.replace(/\/?$/, '/')}Release.key` } = packageRepository;
  const minor = minorOf(version);
  const isProjectKey = url === PROJECT_REPOSITORY && !packageRepository.keyUrl;
  const keyMinor = isProjectKey ? Math.max(minor, MINOR_WITH_CURRENT_KEY) : minor;
  return { url: url.replaceAll('{minor}', `1.${minor}`), keyUrl: keyUrl.replaceAll('{minor}', `1.${keyMinor}`) };
}

/** The setting for hosts that have their packages from this source. Nothing stands for the project's own. */
export function packageSettingsFor(source: string | undefined, version: string): PackageRepository | undefined {
  const url = source?.replace(`v1.${minorOf(version)}/`, 'v{minor}/');
  if (url === PROJECT_REPOSITORY) return undefined;
  return url?.includes('{minor}') ? { url } : { useHostSources: true };
}
