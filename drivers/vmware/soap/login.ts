import { CloudError, type Context, type Secret } from 'cloudctl/driver';
import { WireError, type Http, type Reply } from 'cloudctl/driver/http';
import { Fault } from './faults.ts';
import { envelopeOf, type Call } from './request.ts';
import { Ref, Value } from './value.ts';
import { bodyOf, Malformed } from './xml.ts';

/** Every supported server knows this one. After the first call, the server's own is spoken. */
const FIRST_VERSION = '6.0';

export interface Door {
  readonly http: Http;
  readonly endpoint: URL;
  readonly log: Context['log'];
}

/** The body of a reply, or why it has none. */
function contentOf(text: string): Value | Malformed {
  try {
    return bodyOf(text);
  } catch (error) {
    if (error instanceof Malformed) return error;
    throw error;
  }
}

function answerIn({ status, text }: Reply, { method }: Call, { host }: URL): Value {
  const body = contentOf(text);
  if (body instanceof Value) {
    if (body.name === 'Fault') throw new Fault(body.at('faultstring')?.text, body.at('detail')?.children[0]);
    // An answer to another question has none of what was asked for, and would pass for an empty one.
    if (status === 200 && body.name === `${method}Response`) return body;
  }
  const reason = body instanceof Malformed ? body.message : `it is a <${body.name.slice(0, 100)}>`;
  const message = `${host} answered ${method} with status ${status}, and not as vSphere does (${reason})`;
  // The proxy in front of vCenter also answers so when it has passed the request on, and lost the reply.
  if (status === 200 || status === 429 || status >= 500) throw new WireError(message, status === 429);
  throw new CloudError(`${message}; check url, port and protocol`);
}

export interface Answer {
  /** The whole response, for a method that returns several values. */
  readonly response: Value;
  readonly bytes: number;
}

/** One login. Views and collectors belong to it, and end with it. */
export class Login {
  readonly #door: Door;
  #version = FIRST_VERSION;
  #content: Value | undefined;
  #cookies: string[] = [];

  private constructor(door: Door) {
    this.#door = door;
  }

  static async open(door: Door, userName: string, password: Secret, signal: AbortSignal): Promise<Login> {
    const login = new Login(door);
    const instance = new Ref('ServiceInstance', 'ServiceInstance');
    login.#content = await login.call({ on: instance, method: 'RetrieveServiceContent' }, signal);
    login.#version = /^[\d.]+$/.exec(login.about('apiVersion'))?.[0] ?? FIRST_VERSION;
    await login.call(
      { on: login.service('sessionManager'), method: 'Login', with: { userName, password } },
      signal,
    );
    return login;
  }

  about(field: string): string {
    return this.#content?.at(`about.${field}`)?.text ?? '';
  }

  /** A stand-alone ESXi host, and no vCenter. */
  get isHost(): boolean {
    return this.about('apiType') === 'HostAgent';
  }

  /** One of the server's managers, or its root folder. */
  service(name: string): Ref {
    const ref = this.#content?.at(name)?.ref;
    if (!ref)
      throw new CloudError(
        `${this.#door.endpoint.host} has no ${name}${this.isHost ? '; that takes a vCenter' : ''}`,
      );
    return ref;
  }

  /** One try. */
  async exchange(call: Call, signal: AbortSignal, heldSeconds: number = 0): Promise<Answer> {
    const { http, endpoint: url, log } = this.#door;
    const headers = {
      'content-type': 'text/xml; charset=utf-8',
      'user-agent': 'cloudctl',
      soapaction: `"urn:vim25/${this.#version}"`,
      ...(this.#cookies.length > 0 && { cookie: this.#cookies.join('; ') }),
    };
    // The id of a view or a collector holds the key of its login.
    log(
      'debug',
      `${url.host}: ${call.method} on ${call.on.value.startsWith('session[') ? call.on.type : call.on.value}`,
    );
    const reply = await http.send(
      { method: 'POST', url, headers, body: envelopeOf(call), heldSeconds },
      signal,
    );
    // A balancer in front of vCenter may add a cookie of its own.
    for (const [cookie = ''] of reply.headers['set-cookie']?.map((line) => line.split(';')) ?? [])
      this.#cookies = [...this.#cookies.filter((old) => old.split('=')[0] !== cookie.split('=')[0]), cookie];
    return { response: answerIn(reply, call, url), bytes: reply.bytes.length };
  }

  async call(call: Call, signal: AbortSignal, heldSeconds?: number): Promise<Value | undefined> {
    return (await this.exchange(call, signal, heldSeconds)).response.at('returnval');
  }

  /** For a method that returns an object. */
  async make(call: Call, signal: AbortSignal): Promise<Ref> {
    const ref = (await this.call(call, signal))?.ref;
    if (!ref) throw new CloudError(`${call.method} returned nothing`);
    return ref;
  }
}
