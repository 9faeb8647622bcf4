/** Replies that Python made ahead of time: compressed JSON, keyed by query. */

import type { Kind, Query, Reply } from "../protocol";

export type Pack = Record<string, [data: unknown, buffers: string[]]>;

export function fromBase64(text: string): ArrayBuffer {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = letters.charCodeAt(at);
  return bytes.buffer;
}

export function inflate<T = Pack>(bytes: ArrayBuffer): Promise<T> {
  const stream = new Response(bytes).body!.pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).json();
}

export function lookUp<K extends Kind>(pack: Pack, query: Query<K>): Reply<K> | undefined {
  const entry = pack[JSON.stringify(query)];
  return entry && { data: entry[0] as Reply<K>["data"], buffers: entry[1].map(fromBase64) };
}
