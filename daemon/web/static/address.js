// What is on show is named in the address, so that it can be reloaded, bookmarked and gone back to.

export const LATEST = "#";
export const runAddress = (run) => `#run=${run}`;
export const objectAddress = (object) => `#${new URLSearchParams({ object })}`;

/** A `run`'s number or an `object`'s name. With both null, the latest run is meant. */
export function addressed() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const run = /^\d{1,15}$/.test(fields.get("run")) ? Number(fields.get("run")) : null;
  return { run, object: fields.get("object") };
}

/** Also tells the listeners if the address stays the same. */
export function goTo(address) {
  if (address === (location.hash || LATEST)) dispatchEvent(new Event("hashchange"));
  else location.hash = address;
}
