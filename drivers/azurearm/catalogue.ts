import { CloudError, type Context, type Data } from 'cloudctl/driver';
import pLimit from 'p-limit';
import * as z from 'zod';
import type { Arm } from './api/arm.ts';
import { ifPresent } from './api/errors.ts';
import { collect } from './api/pages.ts';
import { RESOURCES_API } from './create/surroundings.ts';
import { byName } from './salt-shape.ts';
import { normalLocation } from './settings/shared.ts';

const REQUESTS_AT_ONCE = 16;

const resourceProvider = z.object({
  resourceTypes: z.array(
    z.object({
      resourceType: z.string(),
      locations: z.array(z.string()).default([]),
      apiVersions: z.array(z.string()).default([]),
    }),
  ),
});

export async function resourceType(
  arm: Arm,
  namespace: string,
  type: string,
  context: Context,
): Promise<{ locations: string[]; apiVersions: string[] }> {
  if (!/^\w[\w.]*$/.test(namespace))
    throw new CloudError(`'${namespace}' is not a resource provider, such as Microsoft.Compute`);
  const { resourceTypes } = await arm.rest.get(
    `/subscriptions/${arm.subscription}/providers/${namespace}`,
    RESOURCES_API,
    resourceProvider,
    context,
  );
  const found = resourceTypes.find((entry) => entry.resourceType.toLowerCase() === type.toLowerCase());
  if (!found) throw new CloudError(`${namespace} has no resource type '${type}'`);
  return found;
}

export async function listLocations(arm: Arm, context: Context): Promise<Data> {
  return {
    locations: (await resourceType(arm, 'Microsoft.Compute', 'virtualMachines', context)).locations.map(
      normalLocation,
    ),
  };
}

export async function listSizes(arm: Arm, location: string, context: Context): Promise<Data> {
  return byName(await collect((options) => arm.compute.virtualMachineSizes.list(location, options), context));
}

type ImageEntry = Readonly<Record<'publisher' | 'offer' | 'sku' | 'version', string>>;

export interface ImageFilter {
  readonly publishers: readonly string[] | undefined;
  readonly offer: string | undefined;
}

/** Azure has no list of images, only a tree to walk: publishers, offers, SKUs, versions. */
export async function listImages(
  arm: Arm,
  location: string,
  filter: ImageFilter,
  { signal, log }: Context,
): Promise<Data> {
  const client = arm.compute.virtualMachineImages;
  const options = { abortSignal: signal };
  const slot = pLimit(REQUESTS_AT_ONCE);
  // The catalogue lists some publishers and offers that have nothing beneath them.
  const each = async (
    list: () => Promise<{ name: string }[]>,
    visit: (name: string) => Promise<ImageEntry[]> | ImageEntry[],
  ): Promise<ImageEntry[]> =>
    (
      await Promise.all(((await slot(() => ifPresent(list()))) ?? []).map(async ({ name }) => visit(name)))
    ).flat();
  const ofOffer = (publisher: string, offer: string): Promise<ImageEntry[]> =>
    each(
      () => client.listSkus(location, publisher, offer, options),
      (sku) =>
        each(
          () => client.list(location, publisher, offer, sku, options),
          (version) => [{ publisher, offer, sku, version }],
        ),
    );

  if (!filter.publishers)
    log(
      'warning',
      'walking every publisher takes a long time; set image_publishers, or use -f avail_images PROVIDER publisher=NAME',
    );
  const publishers =
    filter.publishers ?? (await client.listPublishers(location, options)).map(({ name }) => name);
  const { offer: only } = filter;
  const images = await Promise.all(
    publishers.map((publisher) =>
      only === undefined
        ? each(
            () => client.listOffers(location, publisher, options),
            (offer) => ofOffer(publisher, offer),
          )
        : ofOffer(publisher, only),
    ),
  );
  return new Map(images.flat().map((image) => [Object.values(image).join('|'), image]));
}
