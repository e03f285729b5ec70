/** The part of the `asn1` package that is used here. It has no types of its own. */
declare module "asn1" {
  class BerReader {
    constructor(data: Buffer);
    readonly offset: number;
    readonly remain: number;
    peek(): number | null;
    readString(tag: number, asBuffer: true): Buffer | null;
    readOID(tag?: number): string | null;
  }
  class BerWriter {
    readonly buffer: Buffer;
    writeBuffer(bytes: Buffer, tag: number): void;
    writeOID(oid: string, tag?: number): void;
  }
  const asn1: { BerReader: typeof BerReader; BerWriter: typeof BerWriter };
  export default asn1;
}
