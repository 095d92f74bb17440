import { z } from './zod.js';

export const URL_HOST = '[a-z0-9]([-a-z0-9.]*[a-z0-9])?(:[0-9]{1,5})?';
export const URL_PATH = '(/[A-Za-z0-9_][-A-Za-z0-9._~%+]*)';
export const NO_LOGIN = 'A login belongs in the Secret that secretName names';

export function urlField(pattern: string, example: string): z.ZodString {
  return z
    .string()
    .max(1000)
    .regex(new RegExp(`^${pattern}$`), { error: `must be a URL such as ${example}. ${NO_LOGIN}`, abort: true })
    .refine((text) => URL.canParse(text), 'must have a valid host and port');
}

// With no "@", a password cannot get from a URL into workflow history.
export const aptUrl = z
  .string()
  .max(1000)
  .regex(
    /^https?:\/\/[-A-Za-z0-9.:]+(\/[-A-Za-z0-9._~:/%+=?&{}]*)?$/,
    "must be an http or https URL with no login in it; a login belongs in the hosts' /etc/apt/auth.conf.d",
  );
