import { once } from 'node:events';
import { createServer } from 'node:http';
import { Agent, request } from 'node:https';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { bodyOf } from '../../../drivers/vmware/soap/xml.ts';
import { envelope } from '../../vmware/replies.ts';

export { answer, fault } from '../../vmware/replies.ts';

/** Every request that cloudctl has sent through any tap. */
export const sent = new Set();

export function callOf(method, type, id, args = '') {
  return envelope(`<${method} xmlns="urn:vim25"><_this type="${type}">${id}</_this>${args}</${method}>`);
}

/** A request as plain data: a field that repeats is a list, a reference is its id, and `$` is the `xsi:type`. */
export function plain(value) {
  const names = [...new Set(value.children.map(({ name }) => name))];
  if (names.length === 0 && (value.text !== '' || !value.type || value.type.startsWith('xsd:')))
    return value.text;
  const fields = names.map((name) => [
    name,
    value.all(name).length > 1 ? value.all(name).map(plain) : plain(value.at(name)),
  ]);
  return { ...(value.type && { $: value.type }), ...Object.fromEntries(fields) };
}

/** Stands between cloudctl and the simulator, in plain HTTP. It records each call, and can answer in the simulator's place. */
export class Tap {
  calls = [];
  #rules = [];
  #agent = new Agent({ keepAlive: true, rejectUnauthorized: false });

  static async to(upstream) {
    const tap = Object.assign(new Tap(), { upstream });
    const server = createServer(
      (incoming, outgoing) => void tap.#serve(incoming, outgoing).catch(() => outgoing.destroy()),
    );
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => {
      server.close().closeAllConnections();
      tap.#agent.destroy();
    });
    return Object.assign(tap, { port: server.address().port });
  }

  /**
   * `handle` gets the call, and resolves to a reply, or to `cut` to close the connection. The call's
   * `forward` asks the simulator, with the same request or another.
   */
  on(method, handle, times = Infinity) {
    this.#rules.unshift({ method, handle, times });
  }

  /** Changes the text of the simulator's replies to the property collector. */
  rewrite(change) {
    this.on('RetrievePropertiesEx', async ({ forward }) => {
      const reply = await forward();
      return { ...reply, text: change(reply.text) };
    });
  }

  /** The arguments of each call of a method so far. */
  argsOf(method) {
    return this.calls.filter((call) => call.method === method).map(({ args }) => args);
  }

  count(method) {
    return this.argsOf(method).length;
  }

  async ask(body, cookie) {
    const outgoing = request({
      host: '127.0.0.1',
      port: this.upstream,
      path: '/sdk',
      method: 'POST',
      agent: this.#agent,
      headers: cookie ? { cookie } : {},
    });
    const [incoming] = await once(outgoing.end(body), 'response');
    return {
      status: incoming.statusCode,
      cookies: incoming.headers['set-cookie'],
      text: await text(incoming),
    };
  }

  async #serve(incoming, outgoing) {
    const body = await text(incoming);
    const parsed = bodyOf(body);
    const { cookie } = incoming.headers;
    const call = {
      method: parsed.name,
      args: plain(parsed),
      body,
      cookie,
      forward: (other = body) => this.ask(other, cookie),
    };
    sent.add(body);
    this.calls.push(call);
    const rule = this.#rules.find(({ method, times }) => method === call.method && times > 0);
    if (rule) rule.times--;
    const reply = await (rule ? rule.handle(call) : call.forward());
    if (reply === 'cut') return void outgoing.destroy();
    // What a rule has made up, or has got by asking something else, answers this call.
    outgoing
      .writeHead(reply.status, reply.cookies ? { 'set-cookie': reply.cookies } : {})
      .end(rule ? reply.text.replace(/(?<=<\/?)\w*Response\b/g, `${call.method}Response`) : reply.text);
  }
}
