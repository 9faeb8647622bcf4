/** The report's host: every reply is in the page, and only those asked for are inflated. */

import { passSaveKey } from "../chrome/focus";
import { mount } from "../mount";
import type { Host, Query, Settings } from "../protocol";
import { PageAddress } from "./address";
import { fromBase64, inflate, lookUp, type Pack } from "./packs";

const element = document.getElementById("explorer")!;
const settings: Settings = JSON.parse(element.dataset.settings!);
const listeners = new Set<(stale: boolean) => void>();
const packs = new Map<string, Promise<unknown>>();
const text = (name: string) => document.getElementById(`pack-${name}`)!.textContent!;
// Only the first pack comes before this script, and as plain JSON, so the picture waits for nothing.
const first: Pack = JSON.parse(text("first"));
const parsed = new Promise((resolve) => addEventListener("DOMContentLoaded", resolve));

function pack<T>(name: string): Promise<T> {
  if (!packs.has(name)) packs.set(name, inflate(fromBase64(text(name))));
  return packs.get(name) as Promise<T>;
}

function whyMissing([kind]: Query): string {
  if (kind === "scene" || kind === "tab")
    return "This view was left out to keep the report within its size budget.";
  if (kind === "explain")
    return "A report explains only a few elements, and this is not one of them.";
  return "This report does not hold these values. The end of the page lists what it holds.";
}

function change<K extends keyof Settings>(name: K, value: Settings[K]) {
  settings[name] = value;
  for (const listener of listeners) listener(false);
}

const host: Host = {
  live: false,
  async ask(query) {
    const early = lookUp(first, query);
    if (early) return early;
    await parsed;
    const name = (await pack<Record<string, string>>("directory"))[JSON.stringify(query)];
    if (name === undefined) throw new Error(whyMissing(query));
    return lookUp(await pack(name), query)!;
  },
  get: (name) => settings[name],
  set(name, value) {
    if (name === "selected") address.record();
    change(name, value);
  },
  watch(listener) {
    listeners.add(listener);
    return () => listeners.delete(listener);
  },
};

const address = new PageAddress(host, element, (selected) => change("selected", selected));
mount(element, { ...host, address });
// The page may be in a notebook's frame.
addEventListener("keydown", (event) => passSaveKey(event, frameElement));
void address.follow(location.hash);
