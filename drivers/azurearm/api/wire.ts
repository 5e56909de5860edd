import {
  createHttpHeaders,
  type HttpClient,
  type PipelineRequest,
  type PipelineResponse,
} from '@azure/core-rest-pipeline';
import { CloudError, type Provider } from 'cloudctl/driver';
import { Http, readPem, type Trust } from 'cloudctl/driver/http';
import type { ProviderSettings } from '../settings/provider.ts';

/** The largest that Azure sends is a region's list of sizes, at a few MiB. A listing reads four at once. */
const LARGEST_REPLY_MIB = 32;

function trust(provider: Provider<ProviderSettings>): Trust {
  const { ca_bundle: bundle } = provider.settings;
  return { ca: bundle === undefined ? undefined : readPem('ca_bundle', bundle, provider) };
}

/** One try of one request, over the provider's proxy and with its trust, within `request_timeout`. */
export class Wire implements HttpClient {
  readonly #http: Http;

  constructor(provider: Provider<ProviderSettings>) {
    this.#http = new Http({
      trust: trust(provider),
      proxy: provider.settings.proxy,
      env: provider.env,
      seconds: provider.settings.request_timeout,
      largestMib: LARGEST_REPLY_MIB,
      trustAdvice: 'if its authority is your own, set ca_bundle',
    });
  }

  async sendRequest(
    request: PipelineRequest,
    signal: AbortSignal = new AbortController().signal,
  ): Promise<PipelineResponse> {
    const { method, body } = request;
    const url = new URL(request.url);
    // The login service names its own endpoints.
    if (url.protocol !== 'https:') throw new CloudError(`Azure pointed to ${url.origin}, which is not HTTPS`);
    const headers = { 'accept-encoding': 'gzip', ...request.headers.toJSON() };
    const reply = await this.#http.send(
      { method, url, headers, body: typeof body === 'string' ? body : undefined },
      signal,
    );
    const received = createHttpHeaders();
    for (const [name, value] of Object.entries(reply.headers)) received.set(name, String(value));
    // The SDK finds out how to read a reply from the very object that it sent.
    return { request, status: reply.status, headers: received, bodyAsText: reply.text };
  }
}
