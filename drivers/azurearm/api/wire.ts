import { Agent, type AgentOptions } from 'node:https';
import { createSecureContext, rootCertificates } from 'node:tls';
import {
  createDefaultHttpClient,
  type HttpClient,
  type PipelineRequest,
  type PipelineResponse,
} from '@azure/core-rest-pipeline';
import {
  CloudError,
  fileProblem,
  localPath,
  messageOf,
  readText,
  within,
  type Provider,
} from 'cloudctl/driver';
import { HttpsProxyAgent } from 'https-proxy-agent';
import type { ProviderSettings } from '../settings/provider.ts';

const UNTRUSTED = /self.signed|unable to (?:get local issuer|verify the first)/i;

/** No answer came. The request may or may not have had its effect. */
export class WireError extends CloudError {
  override readonly name: string = 'WireError';
}

/** The library applies its own TLS options to the proxy only; these are for the server behind it. */
class TrustingProxyAgent extends HttpsProxyAgent<string> {
  readonly #tls: AgentOptions;

  constructor(proxy: string, tls: AgentOptions) {
    super(proxy, { ...tls, keepAlive: true });
    this.#tls = tls;
  }

  override connect(
    ...[request, options]: Parameters<HttpsProxyAgent<string>['connect']>
  ): ReturnType<HttpsProxyAgent<string>['connect']> {
    return super.connect(
      request,
      options.secureEndpoint ? { ...options, secureContext: this.#tls.secureContext } : options,
    );
  }
}

function proxyFor(
  { hostname, host }: URL,
  { settings, env }: Provider<ProviderSettings>,
): string | undefined {
  if (settings.proxy) return settings.proxy.reveal();
  const exempt = (env['NO_PROXY'] ?? env['no_proxy'] ?? '')
    .toLowerCase()
    .split(/[\s,]+/)
    .map((entry) => entry.replace(/^\*?\./, ''));
  if (
    exempt.some(
      (entry) => entry === '*' || entry === host || (entry !== '' && `.${hostname}`.endsWith(`.${entry}`)),
    )
  )
    return undefined;
  const proxy = env['HTTPS_PROXY'] || env['https_proxy'] || env['ALL_PROXY'] || env['all_proxy'];
  return !proxy || proxy.includes('://') ? proxy || undefined : `http://${proxy}`;
}

function trust(provider: Provider<ProviderSettings>): AgentOptions {
  const { ca_bundle: bundle } = provider.settings;
  if (bundle === undefined) return {};
  const path = localPath(bundle, provider);
  try {
    return { secureContext: createSecureContext({ ca: [...rootCertificates, readText(path)] }) };
  } catch (error) {
    throw new CloudError(`cannot read ca_bundle ${path}: ${fileProblem(error)}`, { cause: error });
  }
}

/** One try of one request, over the provider's proxy and with its trust, within `request_timeout`. */
export class Wire implements HttpClient {
  readonly #provider: Provider<ProviderSettings>;
  readonly #tls: AgentOptions;
  readonly #client = createDefaultHttpClient();
  readonly #agents = new Map<string, PipelineRequest['agent']>();
  /** The login library replaces the cause of a failure with a code of its own. */
  lastFailure: Error | undefined;

  constructor(provider: Provider<ProviderSettings>) {
    this.#provider = provider;
    this.#tls = trust(provider);
  }

  async sendRequest(request: PipelineRequest, signal?: AbortSignal): Promise<PipelineResponse> {
    const url = new URL(request.url);
    const seconds = this.#provider.settings.request_timeout;
    try {
      const late = (): string => `no answer in ${seconds} s`;
      const response = await within({ seconds, signal, late }, (abortSignal) =>
        this.#client.sendRequest({ ...request, agent: this.#agent(url), abortSignal }),
      );
      // The SDK finds out how to read a reply from the very object that it sent.
      return { ...response, request };
    } catch (error) {
      signal?.throwIfAborted();
      const message = `${url.host}: ${messageOf(error)}`;
      this.lastFailure = UNTRUSTED.test(message)
        ? new CloudError(`${message}; if its authority is your own, set ca_bundle`)
        : new WireError(message);
      throw this.lastFailure;
    }
  }

  #agent(url: URL): PipelineRequest['agent'] {
    let agent = this.#agents.get(url.origin);
    if (!agent) {
      const proxy = proxyFor(url, this.#provider);
      agent =
        proxy === undefined
          ? new Agent({ ...this.#tls, keepAlive: true })
          : new TrustingProxyAgent(proxy, this.#tls);
      this.#agents.set(url.origin, agent);
    }
    return agent;
  }
}
