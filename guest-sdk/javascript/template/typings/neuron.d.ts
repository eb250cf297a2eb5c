// Types for an editor. The host strips types without checking them, and does not read this file.
declare module "neuron" {
  export type Json = null | boolean | number | string | Json[] | { [key: string]: Json };

  /** How a nested call ended. */
  export type ToolResult<T = any> =
    | { ok: true; value: T; error: null }
    | { ok: false; value: null; error: string };

  /** What a call has left of each quota, keyed as in the manifest. */
  export interface Quotas {
    wall_time_s: number;
    cpu_time_s: number;
    /** Null when only CPU time bounds it. */
    fuel: number | null;
    ram_mb: number;
    max_stdout_kb: number;
    max_write_mb: number;
  }

  /** Writes a line that comes back with the result, formatted as `console.log` does. */
  export type Log = (...values: unknown[]) => void;

  /** What Node has no name for. For files use `node:fs`, and for HTTP use `fetch`. */
  export interface Context {
    /** Calls something that `may_call` lists. Its failure is a result, not an exception. */
    call<T = any>(name: string, input?: object): Promise<ToolResult<T>>;
    /** JSON values that last between calls. Changes are kept if the call succeeds. */
    kv: {
      get<T = any>(key: string): Promise<T | undefined>;
      get<T>(key: string, fallback: T): Promise<T>;
      set(key: string, value: unknown): Promise<void>;
      delete(key: string): Promise<void>;
    };
    log: Log & { info: Log; warning: Log; warn: Log; error: Log };
    /** A placeholder that the host replaces inside a header value. */
    secret(name: string): string;
    quotaRemaining(): Quotas;
  }
}
