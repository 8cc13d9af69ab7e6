/**
 * Ends early, without an error, when the signal is aborted.
 * @param {number} ms
 * @param {AbortSignal} [signal]
 * @returns {Promise<void>}
 */
export function pause(ms, signal) {
  return new Promise((resolve) => {
    const end = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", end);
      resolve();
    };
    const timer = setTimeout(end, signal?.aborted ? 0 : ms);
    signal?.addEventListener("abort", end);
  });
}

/**
 * Gives a function that asks for `task` to run. Runs never overlap, and any number of requests during
 * one run lead to one more, `restMs` later.
 * @param {() => Promise<void>} task It must not throw.
 * @param {number} restMs
 */
export function coalesce(task, restMs) {
  let running = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    while (wanted) {
      wanted = false;
      await task();
      await pause(restMs);
    }
    running = false;
  };
}
