import domain, { type Domain } from "node:domain";
import { EventEmitter } from "node:events";

/**
 * The Functions Framework runs each request in a domain. The first domain makes Node track every promise from then on,
 * which takes a quarter of a worker's CPU. Our handlers catch their own errors. One that escapes them ends the instance,
 * whose runs are resumed elsewhere, where a domain would answer the push and leave them running with no CPU.
 */
export function runRequestsWithoutDomains(): void {
  domain.create = () => Object.assign(new EventEmitter(), { run: (request: () => unknown) => request() }) as Domain;
}
