// Reads the blocks of data that the exporter put into the page.

/**
 * The JSON of a block that comes before the script, or null if there is none.
 * @param {string} id
 */
export function readBlock(id) {
  const block = document.getElementById(id);
  return block ? JSON.parse(block.textContent ?? "") : null;
}

/**
 * The text of a block that follows the script, once the browser has read that far.
 * @param {string} id
 */
export async function readLateBlock(id) {
  while (document.readyState === "loading" && !document.getElementById(id)?.nextSibling) {
    await new Promise((resume) => setTimeout(resume, 5));
  }
  const block = document.getElementById(id);
  if (!block?.nextSibling) throw new Error("the end of the file is missing; copy or export it again");
  return block.textContent ?? "";
}

/**
 * The bytes of a late block that is compressed and in base64.
 * @param {string} id
 */
export async function readLateBytes(id) {
  const text = atob(await readLateBlock(id));
  const packed = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) packed[index] = text.charCodeAt(index);
  const inflater = new DecompressionStream("deflate-raw");
  const writer = inflater.writable.getWriter();
  const [, , bytes] = await Promise.all([
    writer.write(packed),
    writer.close(),
    new Response(inflater.readable).arrayBuffer(),
  ]);
  return new Uint8Array(bytes);
}
