// Calling the server.

import { byId } from "./dom.js";

export const DETAILS = { alignments: true, confidences: true, quality: true }; // what the page shows of a result

async function call(path, options) {
  const response = await fetch(path, options).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  const body = await response.json().catch(() => ({ error: `The server answered with status ${response.status}.` }));
  if (response.status === 400 && /get an API key/.test(body.error)) throw new Error("This server needs its API key. Type it above.");
  if (body.error) throw new Error(body.error);
  return body;
}

function withSharedFields(fields) {
  const [source, target] = byId("direction").value.split(" ");
  return { source, target, api_key: byId("key").value, ...fields };
}

export const get = (path) => call(path);

export function post(path, fields) {
  const body = JSON.stringify(withSharedFields(fields));
  return call(path, { method: "POST", headers: { "Content-Type": "application/json" }, body });
}

export function postForm(path, fields) {
  const body = new FormData();
  for (const [name, value] of Object.entries(withSharedFields(fields))) {
    if (value) body.append(name, value);
  }
  return call(path, { method: "POST", body });
}

/**
 * A function that runs `task`, but never twice at once. If it is called meanwhile, the task runs once more afterwards.
 * So typing needs no delay, and cannot flood the server. The task can ask whether its answer is still wanted.
 */
export function oneAtATime(task) {
  let isRunning = false;
  let isStale = false;
  return async () => {
    isStale = true;
    if (isRunning) return;
    isRunning = true;
    try {
      while (isStale) {
        isStale = false;
        await task(() => !isStale);
      }
    } finally {
      isRunning = false;
    }
  };
}
