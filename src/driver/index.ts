// Everything a driver may use. Drivers import it as `cloudctl/driver`.
export { ipsOf, kindByRange, type Address, type AddressKind } from './addresses.ts';
export type * from './contract.ts';
export { Float, type Data, type Fields, type Mapping, type Scalar } from './data.ts';
export { CloudError, messageOf } from './errors.ts';
export type * from './machine.ts';
export { RecordStore } from './record-store.ts';
export { Secret } from './secret.ts';
export { kinds, oneOrMore, type Declarations, type Values } from './settings.ts';
export { quote } from './shell.ts';
export { now, sleep, within, type Deadline } from './time.ts';
