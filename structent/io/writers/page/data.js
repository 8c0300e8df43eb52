// The data that html.py embeds in the page, with its numeric arrays decoded.

const ARRAY_TYPES = { int32: Int32Array, float32: Float32Array };

/** Decode `{dtype, base64}`, a little-endian array. */
function decodeArray({ dtype, base64 }) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return new ARRAY_TYPES[dtype](bytes.buffer);
}

/** Replace every encoded array in the nested objects of `value`. */
function decodeArrays(value) {
  if (value === null || typeof value !== "object" || Array.isArray(value)) return value;
  if ("base64" in value) return decodeArray(value);
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, decodeArrays(item)]));
}

const payload = JSON.parse(document.getElementById("data").textContent);

export const data = { ...decodeArrays(payload), attributes: payload.attributes.map(decodeArrays) };
