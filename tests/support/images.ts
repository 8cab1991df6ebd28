import { crc32, deflateSync } from "node:zlib";

function chunk(type, data) {
  const body = Buffer.concat([Buffer.from(type), data]);
  const framed = Buffer.alloc(body.length + 8);
  framed.writeUInt32BE(data.length);
  framed.set(body, 4);
  framed.writeUInt32BE(crc32(body), body.length + 4);
  return framed;
}

/** A real 16 by 16 PNG of one grey, which any decoder accepts. */
export function png(grey = 128) {
  const row = [0, ...Array(16).fill(grey)];
  return new Uint8Array(Buffer.concat([
    Buffer.from("89504e470d0a1a0a", "hex"),
    chunk("IHDR", Buffer.from([0, 0, 0, 16, 0, 0, 0, 16, 8, 0, 0, 0, 0])),
    chunk("IDAT", deflateSync(Buffer.from(Array(16).fill(row).flat()))),
    chunk("IEND", Buffer.alloc(0)),
  ]));
}
