// Text as bytes and back, by native functions. In QuickJS, TextEncoder and TextDecoder are scripts, and far slower.

const MOST_ARGUMENTS = 1 << 14;

/** @param {string} text each character stands for one byte, as in a header */
export function encodeLatin1(text) {
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = text.charCodeAt(index);
  return bytes;
}

/** @param {Uint8Array} bytes */
export function decodeLatin1(bytes) {
  let text = "";
  for (let start = 0; start < bytes.length; start += MOST_ARGUMENTS) {
    text += Reflect.apply(String.fromCharCode, null, bytes.subarray(start, start + MOST_ARGUMENTS));
  }
  return text;
}

/** @param {string} text */
export function encodeUtf8(text) {
  return encodeLatin1(unescape(encodeURIComponent(text.toWellFormed())));
}

/**
 * Drops a byte order mark, and gives U+FFFD for what is not UTF-8.
 * @param {Uint8Array} bytes
 */
export function decodeUtf8(bytes) {
  /** @param {string} binary */
  const decode = (binary) => {
    try {
      return decodeURIComponent(escape(binary));
    } catch {
      return undefined;
    }
  };
  const binary = decodeLatin1(bytes).replace(/^\xef\xbb\xbf/, "");
  const sequences = /[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{1,2}|[\xf0-\xf4][\x80-\xbf]{1,3}|[\x80-\xff]/g;
  return decode(binary) ?? binary.replace(sequences, (sequence) => decode(sequence) ?? "\ufffd");
}
