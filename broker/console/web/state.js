// Keeps the overview fresh, and adds the rates since the one before.

import { get } from "./api.js";

const INTERVAL_MS = 2000;
const FIRST_INTERVAL_MS = 600;

let hurry = () => {};

export const refresh = () => hurry();

export async function watch(onOverview, onFailure) {
  let before;
  for (;;) {
    const pause = before ? INTERVAL_MS : FIRST_INTERVAL_MS;
    try {
      const now = await get("overview");
      addRates(before ?? now, now);
      before = now;
      onOverview(now);
    } catch (error) {
      onFailure(error);
    }
    await new Promise((resolve) => {
      hurry = resolve;
      setTimeout(resolve, pause);
    });
  }
}

// A counter that has fallen was started again.
export const perSecond = (before, now, millis) => (millis > 0 ? (Math.max(0, now - before) * 1000) / millis : 0);

function addRates(before, now) {
  const millis = now.time_ms - before.time_ms;
  const queues = new Map(before.queues.map((queue) => [queue.name, queue]));
  for (const queue of now.queues) {
    const old = queues.get(queue.name) ?? queue;
    queue.in_rate = perSecond(old.added, queue.added, millis);
    queue.out_rate = perSecond(old.removed, queue.removed, millis);
  }
  const instance = (channel) => `${channel.name} ${channel.partner}`;
  const channels = new Map(before.channels.map((channel) => [instance(channel), channel]));
  for (const channel of now.channels) {
    channel.rate = perSecond((channels.get(instance(channel)) ?? channel).messages, channel.messages, millis);
  }
  const syncs = now.store.syncs - before.store.syncs;
  now.store.sync_ms = syncs > 0 ? (now.store.sync_time_us - before.store.sync_time_us) / syncs / 1000 : null;
}
