// The API's objects, as far as the page reads them. Only the type checker loads this file.

/** @typedef {{name: string, value: string, masked?: boolean, sensitive?: boolean}} Field */

/**
 * @typedef {object} Facts
 * @property {number} request
 * @property {string} run
 * @property {string} task
 * @property {string} [step]
 * @property {string} method
 * @property {string} url
 * @property {string} host
 * @property {string} tier
 * @property {string} [rule]
 * @property {string} [source]
 * @property {string} [summary]
 * @property {string} [summary_from]
 * @property {string} [page]
 * @property {string} [digest]
 * @property {number} [body_bytes]
 * @property {Field[]} [preview]
 * @property {string | null} [decided_by]
 * @property {string | null} [reason]
 * @property {number | null} [status]
 * @property {string} [failure]
 */

/**
 * @typedef {object} Operation
 * @property {number} index
 * @property {string} method
 * @property {string} path
 * @property {string | null} name
 * @property {string} tier
 * @property {Field[]} query
 * @property {Field[]} fields
 * @property {number} more_fields
 * @property {string | null} unread
 */

/**
 * @typedef {object} Evidence
 * @property {string} [control]
 * @property {string} [confirmation]
 * @property {string} [heading]
 * @property {string} [page_title]
 * @property {string} [page_url]
 * @property {string[]} [targets]
 * @property {number} [target_count]
 * @property {Change[]} [changes]
 * @property {number} [more_changes]
 * @property {string[]} [unchanged]
 */

/** @typedef {{field: string, label: string, from: string | null, to: string, sensitive?: boolean}} Change */
/** @typedef {{tier: string, reason: string, rule: string | null, tiers: string[]}} Proposal */

/**
 * @typedef {Facts & {
 *   id: string, state: string, category: string | null, impact: string | null, headers: Field[],
 *   operations: Operation[], more_operations: number, expires: {what: string, at: string} | null,
 *   created: string, decided_at: string | null, overdue: boolean, expired: boolean,
 *   current: {values: Field[], error: string | null} | null,
 *   client_present: boolean, repeats: string | null, notes: Note[],
 *   denied_before?: {hold: string, by: string | null, reason: string | null},
 *   rule_summary?: string, evidence?: Evidence | null, proposal?: Proposal | null,
 * }} Hold
 */

/**
 * @typedef {Facts & {
 *   id: number, ts: string, kind: string, decision: string, outcome: string, hold?: string,
 *   location?: string, millis?: number, count?: number, more_fields?: number, test?: string,
 *   judged?: Pick<Operation, "method" | "path" | "name" | "tier">[],
 * }} Entry
 */

/** @typedef {{entries: Entry[], next: number | null, searched_to: string | null, settled: number}} EntryPage */

/** @typedef {{id: number, ts: string, kind: string, hold: string | null, by: string | null, text: string | null}} Note */
/** @typedef {{id: string, state: string, reason: string | null, changed_by: string | null, changed_at: string | null, paused_with_all: boolean}} Task */
/** @typedef {{notes: number, holds: number, requests: number, exact: boolean}} Totals */
/** @typedef {{task: Task, known: boolean, notes: Note[], holds: Hold[], totals: Totals}} Timeline */
/** @typedef {{all_paused: boolean, tasks: Task[]}} Tasks */
/** @typedef {{id: string, listen: string, admin: string, started: string, last_request: string | null}} Gate */
/** @typedef {{host: string, method: string, path: string, operation: string | null, query?: object, fields?: object}} Lesson */
/** @typedef {Lesson & {count: number, last_seen: string, example: string, only_scripts: boolean}} Blocked */
/** @typedef {Lesson & {id: string, tier: string, rule: string, is_lesson: boolean}} Taught */
/** @typedef {{id: string, tier: string, source: string, impact: string | null, fired: number, last_fired: string | null}} Rule */
/** @typedef {{gate: {warnings: string[]} | null, rules: Rule[], counted: {requests: number, since: string | null, unnamed: number}}} Rules */
/** @typedef {{rule: string, source: string, tier: string, standing: string, overridden_by: string | null}} RuleMatch */
/** @typedef {{method: string, path: string, plain: boolean, any_case: boolean, matches: RuleMatch[]}} Reading */
/**
 * @typedef {Record<"rule" | "source" | "reason" | "summary" | "impact", string | null> & {
 *   tier: string, read_only: boolean, outside_only_host: boolean,
 *   operations: {method: string, url: string, name: string | null, tier: string, readings: Reading[]}[],
 * }} Explanation
 */
/** @typedef {{place: string, operation?: number, name?: string}} RevealTarget */
/** @typedef {{holds: Hold[], tasks: Tasks, gates: Gate[], entries: Entry[], failures: {run: string, request: number, reason: string}[], settled: number, connected: boolean}} Events */

export {};
