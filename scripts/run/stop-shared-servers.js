// Jest's global teardown, which shares only `globalThis` with its set-up.
export default function stopSharedServers() {
  return globalThis.stopSharedServers();
}
