import { unreadableReply } from './ecs-error.js';

const MAX_PAGES = 200;

/** Reads every page of a list that hands out tokens. */
export async function allByToken<T>(
  action: string,
  page: (token?: string) => Promise<{ items: T[]; next?: string }>,
): Promise<T[]> {
  const all: T[] = [];
  let token: string | undefined;
  for (let count = 0; count < MAX_PAGES; count++) {
    const { items, next } = await page(token);
    all.push(...items);
    if (!next) return all;
    token = next;
  }
  throw unreadableReply(action);
}

/** Reads every page of a list that is numbered from 1. */
export async function allByNumber<T>(
  action: string,
  page: (number: number) => Promise<{ items: T[]; total: number }>,
): Promise<T[]> {
  const all: T[] = [];
  for (let number = 1; number <= MAX_PAGES; number++) {
    const { items, total } = await page(number);
    all.push(...items);
    if (items.length === 0 || all.length >= total) return all;
  }
  throw unreadableReply(action);
}
