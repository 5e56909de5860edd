import * as z from 'zod';

const rule = z.object({
  priority: z.number(),
  direction: z.string(),
  access: z.string(),
  protocol: z.string(),
  sourceAddressPrefix: z.string().nullish(),
  sourceAddressPrefixes: z.array(z.string()).nullish(),
  destinationAddressPrefix: z.string().nullish(),
  destinationPortRange: z.string().nullish(),
  destinationPortRanges: z.array(z.string()).nullish(),
});

export const securityGroup = z.object({
  properties: z.object({ securityRules: z.array(z.object({ properties: rule })).default([]) }),
});

type Rule = z.output<typeof rule>;

const INSIDE = /^(?:VirtualNetwork|AzureLoadBalancer)$/i;
const EVERYWHERE = /^(?:\*|Any|Internet|0\.0\.0\.0\/0)$/i;

function valuesOf(one: string | null | undefined, many: readonly string[] | null | undefined): string[] {
  return [...(one ? [one] : []), ...(many ?? [])];
}

function covers(candidate: Rule, port: number): boolean {
  const inRange = (range: string): boolean => {
    const [low = 0, high = low] = range.split('-').map(Number);
    return range === '*' || (low <= port && port <= high);
  };
  return (
    /^inbound$/i.test(candidate.direction) &&
    /^(?:\*|tcp)$/i.test(candidate.protocol) &&
    valuesOf(candidate.destinationPortRange, candidate.destinationPortRanges).some(inRange)
  );
}

/**
 * Whether a group lets anyone outside reach the port. This machine's own public address is not known, so
 * a rule for any outside range counts; only a group that is certain to block is closed.
 */
export function opensPort({ properties }: z.output<typeof securityGroup>, port: number): boolean {
  const rules = properties.securityRules
    .map((entry) => entry.properties)
    .filter((candidate) => covers(candidate, port));
  for (const candidate of rules.toSorted((a, b) => a.priority - b.priority)) {
    const sources = valuesOf(candidate.sourceAddressPrefix, candidate.sourceAddressPrefixes);
    if (/^allow$/i.test(candidate.access)) {
      if (sources.some((source) => !INSIDE.test(source))) return true;
    } else if (
      sources.some((source) => EVERYWHERE.test(source)) &&
      EVERYWHERE.test(candidate.destinationAddressPrefix ?? '')
    ) {
      return false;
    }
  }
  return false;
}
