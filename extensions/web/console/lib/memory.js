// What this browser remembers for a person: the theme, recent commands and recent form values.
// Storage may be full, turned off or hold anything, and the console works all the same.

const PREFIX = `turnout:1:${location.pathname}:`;
const ENTRY_MAX_CHARACTERS = 8192;

/**
 * Newest first.
 * @param {string} name
 * @returns {any[]}
 */
export function recall(name) {
  try {
    const list = JSON.parse(localStorage.getItem(PREFIX + name) ?? "[]");
    return Array.isArray(list) ? list.filter(Boolean) : [];
  } catch {
    return [];
  }
}

/**
 * @param {string} name
 * @param {unknown} entry
 * @param {number} limit
 */
export function remember(name, entry, limit) {
  const text = JSON.stringify(entry);
  if (text.length > ENTRY_MAX_CHARACTERS) return;
  const others = recall(name).filter((other) => JSON.stringify(other) !== text);
  try {
    localStorage.setItem(PREFIX + name, JSON.stringify([entry, ...others].slice(0, limit)));
  } catch {
    // It is only a convenience.
  }
}

/** @param {string} prefix */
export function forget(prefix) {
  try {
    for (const key of Object.keys(localStorage)) if (key.startsWith(PREFIX + prefix)) localStorage.removeItem(key);
  } catch {
    // Then nothing was stored.
  }
}
