// What tools do with `fetch` and promises. Each exercise must give the same result on both engines.

/** @param {Response} response */
const echoed = async (response) => (await response.text()).toLowerCase();

/** @param {Promise<unknown>} attempt */
const failure = (attempt) =>
  attempt.then(String, (error) => `${error instanceof globalThis.TypeError} ${error.message}`);

/**
 * What a POST has become after a redirect.
 * @param {string} url
 */
async function repost(url) {
  const sent = await echoed(await fetch(url, { method: "post", headers: { Authorization: "mine" }, body: "tea" }));
  return [sent.split(" ")[0], ...["tea", "content-type", "mine"].filter((part) => sent.includes(part))].join(" ");
}

/** @type {Record<string, (site: string, other: string) => unknown>} */
const EXERCISES = {
  async json(site) {
    const response = await fetch(`${site}/json`);
    const { status, ok, redirected, headers } = response;
    return [status, ok, redirected, headers.get("X-Twice"), headers.get("absent"), await response.json()];
  },
  async missing(site) {
    const { status, ok } = await fetch(`${site}/missing`);
    return [status, ok, await (await fetch(`${site}/empty`)).text()];
  },
  async bytes(site) {
    const [first, second, third] = await Promise.all([1, 2, 3].map(() => fetch(`${site}/binary`)));
    const buffer = (await second?.arrayBuffer()) ?? [];
    return [[...((await first?.bytes()) ?? [])], [...new Uint8Array(buffer)], await third?.text()];
  },
  async post(site) {
    const body = "é😀".repeat(200_000);
    const headers = { "X-Kind": "Note", Host: "example.net" };
    const sent = await echoed(await globalThis.fetch(`${site}/echo?q=é b#part`, { method: "POST", headers, body }));
    const parts = ["post /open/echo?q=%c3%a9%20b ", "x-kind: note", "text/plain", "host: 127.0.0.1", body];
    return parts.every((part) => sent.includes(part));
  },
  async request(site) {
    const request = new Request(`${site}/echo`, { method: "POST", body: new Uint8Array([0, 104, 105]).subarray(1) });
    return (await echoed(await fetch(request))).endsWith("\r\n\r\nhi");
  },
  async redirect(site) {
    const { url, redirected } = await fetch(`${site}/302?../open/./json`);
    const manual = await fetch(`${site}/302?json`, { redirect: "manual" });
    return [url === `${site}/json`, redirected, manual.status, manual.headers.get("location")];
  },
  reposts: (site, other) =>
    Promise.all(["302?echo", "303?echo", "307?echo", `308?${other}/echo`].map((path) => repost(`${site}/${path}`))),
  "refused redirect": (site) => failure(fetch(`${site}/302?json`, { redirect: "error" })),
  loop: (site) => failure(fetch(`${site}/loop`)),
  denied: (site) => failure(fetch(`${site}/../closed`)),
  "denied upload": (site) => failure(fetch(`${site}/echo`, { method: "PUT", body: "x".repeat(500_000) })),
  "denied hop": (site) => failure(fetch(`${site}/302?/closed`)),
  "no reply": (site) => failure(fetch(`${site}/hang-up`)),
  "no URL": () => failure(fetch("notes.txt")),
  async together(site) {
    const replies = await Promise.all([fetch(`${site}/meet`), fetch(`${site}/meet`)]);
    return replies.map(({ status }) => status);
  },
  async many(site) {
    for (let count = 0; count < 90; count++) await (await fetch(`${site}/json`)).text();
    return true;
  },
  async language() {
    const seen = [loaded];
    queueMicrotask(() => seen.push("job"));
    async function* letters() {
      yield await Promise.any([Promise.reject(0), "a"]);
      yield await Promise.race([new Promise(() => {}), Promise.resolve("b")]).finally(() => seen.push("finally"));
    }
    for await (const letter of letters()) seen.push(letter);
    const settled = await Promise.allSettled([Promise.reject(1n), letters().next() instanceof Promise]);
    return [...seen, ...settled.map((outcome) => ("value" in outcome ? outcome.value : String(outcome.reason)))];
  },
  prototypes: () => [Object.getPrototypeOf(async function* () {}).constructor.name, (async () => {}).constructor.name],
  async "thrown string"(site) {
    throw `status ${(await fetch(`${site}/missing`)).status}`;
  },
  "never settled": () => new Promise(() => {}),
  // Only StarlingMonkey has timers.
  "time-out": (site) => fetch(`${site}/meet`, { signal: AbortSignal.timeout(50) }).catch((error) => error.name),
};

const loaded = await (async () => await Promise.resolve("top level"))();

/**
 * @param {string} name
 * @param {string} site
 * @param {string} other
 */
export async function runExercise(name, site, other) {
  return JSON.stringify(await EXERCISES[name]?.(site, other));
}
