// Lists, a page at a time.
import { refusal } from './failures.js';

/**
 * The page of `resources` that the request asks for, each as `show` presents it. The token holds the
 * last resource's serial number, so that a deletion between two pages makes the list skip nothing.
 */
export function page(cloud, request, resources, show = (resource) => resource) {
  const token = request.query.$skiptoken;
  const position = /^(\d+):(\d+)$/.exec(token ? Buffer.from(token, 'base64url').toString() : '0:0');
  if (!position) throw refusal(400, 'InvalidSkipToken', 'The skip token is not valid.');
  const [number, after] = position.slice(1).map(Number);
  const serial = (resource) => cloud.store.hidden(resource).serial;
  const rest = resources.filter((resource) => serial(resource) > after);
  // Azure may send an empty page at any point. Here the second is, and every fifth from there.
  const value = number % 5 === 1 ? [] : rest.slice(0, cloud.options.pageSize);
  const body = { value: value.map((resource) => show(resource)) };
  if (value.length < rest.length) {
    const next = new URL(request.href);
    const last = value.length > 0 ? serial(value.at(-1)) : after;
    next.searchParams.set('$skiptoken', Buffer.from(`${number + 1}:${last}`).toString('base64url'));
    body.nextLink = next.href;
  }
  return { status: 200, body };
}

/** An id as subscription-wide compute lists give it. */
export function upperCaseGroup(id) {
  return id.replace(/(?<=\/resourceGroups\/)[^/]+/i, (group) => group.toUpperCase());
}
