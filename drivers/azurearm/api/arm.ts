import { ComputeManagementClient } from '@azure/arm-compute';
import type {
  Disk,
  DiskUpdate,
  VirtualMachine,
  VirtualMachineExtension,
  VirtualMachineUpdate,
} from '@azure/arm-compute';
import { NetworkManagementClient } from '@azure/arm-network';
import type { NetworkInterface, NetworkSecurityGroup, PublicIPAddress } from '@azure/arm-network';
import { createPipelineRequest } from '@azure/core-rest-pipeline';
import { CloudError, type Context, type Provider, type Tags } from 'cloudctl/driver';
import * as z from 'zod';
import type { ProviderSettings } from '../settings/provider.ts';
import { describedCloud, METADATA_PATH, namedCloud, type Endpoints } from './clouds.ts';
import { ArmError, parseJson } from './errors.ts';
import { HttpsClient, UNUSED_PROXY } from './http-client.ts';
import { parseId } from './ids.ts';
import { Limits } from './limits.ts';
import { logIn, loginMethod } from './login.ts';
import { pageOf, type ListOptions } from './pages.ts';
import { Resources } from './resources.ts';
import { Tokens } from './tokens.ts';
import { Transport } from './transport.ts';

/** For `getByPath` and `listByPath`. Those of compute and network are the ones that the SDK asks for. */
export const API_VERSIONS = {
  compute: '2025-04-01',
  network: '2025-05-01',
  disks: '2025-01-02',
  galleries: '2025-03-03',
  identities: '2023-01-31',
  resources: '2021-04-01',
  storage: '2023-05-01',
};

/** Has a read of a VM include its power state. */
export const WITH_STATUS = { expand: 'instanceView' } as const;

export type PartType = 'disks' | 'nics' | 'publicIps' | 'securityGroups';
export type PowerMethod = 'beginStart' | 'beginDeallocate' | 'beginRestart';

const anyResource = z.record(z.string(), z.unknown());

async function endpointsOf(cloud: string, http: HttpsClient): Promise<Endpoints> {
  const known = namedCloud(cloud);
  if (known) return known;
  const management = cloud.replace(/\/+$/, '');
  const response = await http.sendPatiently(createPipelineRequest({ url: management + METADATA_PATH }));
  const body = parseJson(response.bodyAsText);
  if (response.status >= 500)
    throw new ArmError(response, body, `HTTP ${response.status} for GET ${management}/metadata/endpoints`);
  return describedCloud(management, body);
}

function parseReply<T>(body: unknown, schema: z.ZodType<T>, url: string): T {
  const reply = schema.safeParse(body);
  if (reply.success) return reply.data;
  const field = reply.error.issues[0]?.path.join('.');
  throw new CloudError(`Azure's reply for ${new URL(url).pathname} has an unexpected shape at '${field}'`);
}

/** One subscription's Azure Resource Manager, through the SDK. */
export class Arm {
  readonly subscription: string;
  readonly compute: ComputeManagementClient;
  readonly network: NetworkManagementClient;
  readonly vms: Resources<VirtualMachine>;
  readonly disks: Resources<Disk>;
  readonly nics: Resources<NetworkInterface>;
  readonly publicIps: Resources<PublicIPAddress>;
  readonly securityGroups: Resources<NetworkSecurityGroup>;
  readonly #endpoint: string;
  readonly #transport: Transport;
  readonly #operationSeconds: number;

  static async connect(provider: Provider<ProviderSettings>): Promise<Arm> {
    const http = new HttpsClient(provider);
    return new Arm(provider, await endpointsOf(provider.settings.cloud_environment, http), http);
  }

  private constructor(provider: Provider<ProviderSettings>, endpoints: Endpoints, http: HttpsClient) {
    const { subscription_id: subscription, operation_timeout: seconds } = provider.settings;
    const { management: endpoint, scope } = endpoints;
    const tokens = new Tokens(() => logIn(loginMethod(provider), endpoints, http));
    this.subscription = subscription;
    this.#endpoint = endpoint;
    this.#operationSeconds = seconds;
    this.#transport = new Transport(endpoint, http, tokens, Limits.of(endpoint, subscription), provider.log);
    const options = {
      endpoint,
      credentialScopes: [scope],
      httpClient: this.#transport,
      proxyOptions: UNUSED_PROXY,
    };
    this.compute = new ComputeManagementClient(tokens, subscription, options);
    this.network = new NetworkManagementClient(tokens, subscription, options);
    // The transport does the work of these policies.
    for (const { pipeline } of [this.compute, this.network]) {
      for (const name of ['defaultRetryPolicy', 'bearerTokenAuthenticationPolicy', 'proxyPolicy'])
        pipeline.removePolicy({ name });
    }
    this.vms = new Resources(this.compute.virtualMachines, seconds);
    this.disks = new Resources(this.compute.disks, seconds);
    this.nics = new Resources(this.network.networkInterfaces, seconds);
    this.publicIps = new Resources(this.network.publicIPAddresses, seconds);
    this.securityGroups = new Resources(this.network.networkSecurityGroups, seconds);
  }

  extensionsOf(vmName: string): Resources<VirtualMachineExtension> {
    const client = this.compute.virtualMachineExtensions;
    return new Resources<VirtualMachineExtension>(
      {
        get: (group, name, options) => client.get(group, vmName, name, options),
        beginCreateOrUpdate: (group, name, body, options) =>
          client.beginCreateOrUpdate(group, vmName, name, body, options),
        beginDelete: (group, name, options) => client.beginDelete(group, vmName, name, options),
      },
      this.#operationSeconds,
    );
  }

  async changePower(method: PowerMethod, { id }: VirtualMachine, context: Context): Promise<void> {
    const { group, name } = parseId(id);
    await this.vms.runOperation(name, context, ({ signal }) =>
      this.compute.virtualMachines[method](group, name, { abortSignal: signal }),
    );
  }

  /** Starts a PATCH of a VM. `changes` and `ifMatch` are called for each try, so that they can take in what others wrote meanwhile. */
  beginVmUpdate(
    id: string,
    changes: () => VirtualMachineUpdate | Promise<VirtualMachineUpdate>,
    { signal }: Context,
    ifMatch?: () => string | undefined,
  ): ReturnType<ComputeManagementClient['virtualMachines']['beginUpdate']> {
    const { group, name } = parseId(id);
    return this.#transport.withRetries('PATCH', signal, async () =>
      this.compute.virtualMachines.beginUpdate(group, name, await changes(), {
        abortSignal: signal,
        ifMatch: ifMatch?.(),
      }),
    );
  }

  /** Unlike those of a network part, even a disk's tags are changed by an operation. */
  async changeDisk(id: string, changes: DiskUpdate, context: Context): Promise<void> {
    const { group, name } = parseId(id);
    await this.disks.write(id, context, ({ signal }) =>
      this.#transport.withRetries('PATCH', signal, () =>
        this.compute.disks.beginUpdate(group, name, changes, { abortSignal: signal }),
      ),
    );
  }

  async replaceTags(type: PartType, id: string, tags: Tags, context: Context): Promise<void> {
    if (type === 'disks') return this.changeDisk(id, { tags }, context);
    const { signal } = context;
    const { group, name } = parseId(id);
    const { networkInterfaces, publicIPAddresses, networkSecurityGroups } = this.network;
    const client = {
      nics: networkInterfaces,
      publicIps: publicIPAddresses,
      securityGroups: networkSecurityGroups,
    }[type];
    await this.#transport.withRetries<unknown>('PATCH', signal, () =>
      client.updateTags(group, name, { tags }, { abortSignal: signal }),
    );
  }

  /** Reads what the SDK has no method for, or what may be in another subscription. */
  async getByPath<T>(path: string, apiVersion: string, schema: z.ZodType<T>, context: Context): Promise<T> {
    const url = this.#urlOf(path, apiVersion);
    const response = await this.compute.sendRequest(
      createPipelineRequest({ url, abortSignal: context.signal }),
    );
    return parseReply(parseJson(response.bodyAsText), schema, url);
  }

  /** A list that the SDK has no method for. Like those that it has, it is read with `collect`. */
  async *listByPath(
    path: string,
    apiVersion: string,
    { abortSignal, onResponse }: ListOptions,
  ): AsyncIterable<z.output<typeof anyResource>> {
    let url: string | undefined = this.#urlOf(path, apiVersion);
    while (url) {
      const response = await this.compute.sendRequest(createPipelineRequest({ url, abortSignal }));
      const reply = { ...response, parsedBody: parseJson(response.bodyAsText) };
      onResponse(reply);
      const page = pageOf(reply);
      for (const item of page.value) yield parseReply(item, anyResource, url);
      url = page.nextLink;
    }
  }

  #urlOf(path: string, apiVersion: string): string {
    return `${this.#endpoint}${path.split('/').map(encodeURIComponent).join('/')}?api-version=${apiVersion}`;
  }
}
