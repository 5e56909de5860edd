// Loads the build's chunks, and keeps what V8 compiled of each for the next run, as Python does with its .pyc files.
// A cache lies beside its chunk and nowhere else, so whoever can write one could as well change the code.
import { accessSync, constants, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { Script } from 'node:vm';

/** A chunk's first line is `//` and its SHA-256. */
const DIGEST_END = 66;

const unsaved: { readonly path: string; readonly digest: string; readonly script: Script }[] = [];

/** V8 tells sources apart only by their length, so a cache starts with its chunk's digest. */
function readCache(path: string, digest: string): Buffer | undefined {
  try {
    const content = readFileSync(path);
    return content.toString('latin1', 0, digest.length) === digest
      ? content.subarray(digest.length)
      : undefined;
  } catch {
    return undefined;
  }
}

/** V8 compiles a function on its first call, so this waits for the end of the run. */
function saveCaches(): void {
  for (const { path, digest, script } of unsaved) {
    const draft = `${path}.${process.pid}`;
    try {
      accessSync(__dirname, constants.W_OK);
      const content = Buffer.concat([Buffer.from(digest), script.createCachedData()]);
      try {
        // V8 does not check what it is given, so no crash may leave half a file.
        writeFileSync(draft, content, { flag: 'wx', mode: 0o644, flush: true });
        renameSync(draft, path);
      } finally {
        rmSync(draft, { force: true });
      }
    } catch {
      // Someone else's install, or a full disk. The next run compiles again.
      return;
    }
  }
}

/** As `require`, with which it shares what is loaded. */
export function requireCached(specifier: string): unknown {
  if (!specifier.endsWith('.cjs') || specifier === './import-module.cjs') return require(specifier);
  const file = __dirname + specifier.slice(1);
  const loaded = require.cache[file];
  if (loaded) return loaded.exports;

  const source = readFileSync(file, 'utf8');
  const [path, digest] = [`${file}.${process.version}.cache`, source.slice(2, DIGEST_END)];
  const script = new Script(`(function(exports,require,module,__filename,__dirname){${source}\n})`, {
    filename: file,
    cachedData: readCache(path, digest),
  });
  if (script.cachedDataRejected !== false) unsaved.push({ path, digest, script });
  const chunk = { id: file, filename: file, loaded: true, exports: {} };
  script.runInThisContext()(chunk.exports, requireCached, chunk, file, __dirname);
  Reflect.set(require.cache, file, chunk);
  return chunk.exports;
}

process.once('exit', saveCaches);
