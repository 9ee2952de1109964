// Talks to the server.

const token = new URLSearchParams(location.search).get("token");

/** Something cannot be done, and the message tells the user why. */
export class Refusal extends Error {}
class Disconnected extends Refusal {}

export async function call(name, parameters = {}) {
  const response = await fetch(`/api/${name}`, {
    method: "POST",
    headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
    body: JSON.stringify(parameters),
  }).catch(() => null);
  const isJson = response?.headers.get("content-type") === "application/json";
  const trouble = isJson ? "" : await (response?.text() ?? "Not connected. Is flow ui still running?");
  const notice = document.getElementById("connection");
  if (notice.textContent !== trouble) notice.textContent = trouble;
  if (!isJson) throw new Disconnected(trouble);
  const reply = await response.json();
  if (!response.ok) throw new Refusal(reply.error);
  return reply;
}

/**
 * Gives a function that runs `task` now, and from then on `every` so many milliseconds. Runs never overlap, and
 * a slow task gets longer rests. What is on the page stays there while the server is out of reach.
 */
export function poll(task, { every, signal, onError = () => {}, whenHidden = false }) {
  let [queue, timer, isQueued] = [Promise.resolve(), null, false];

  async function run() {
    isQueued = false;
    clearTimeout(timer);
    if (signal?.aborted) return;
    const started = performance.now();
    try {
      await task();
    } catch (error) {
      if (!(error instanceof Disconnected)) onError(error);
    }
    timer = setTimeout(whenSeen, Math.max(every, performance.now() - started));
  }

  function whenSeen() {
    if (document.hidden && !whenHidden) timer = setTimeout(whenSeen, every);
    else refresh();
  }

  function refresh() {
    if (!isQueued) [isQueued, queue] = [true, queue.then(run)];
    return queue;
  }

  return refresh;
}
