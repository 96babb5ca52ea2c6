//! Compiled code, kept between processes. Loading it runs native code, so each file proves what it was made from.

use std::fs::{File, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher as _};
use std::io::{Read, Seek, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread;

use wasmtime::Engine;
use wasmtime::component::Component;

use crate::contract::limits::MAX_COMPILED_BYTES;
use crate::contract::{Digest, Hasher};
use crate::os::files::{self, Readers};
use crate::pack::VerifiedCode;

const CHUNK: usize = 256 << 10;

/// A folder that only its owner can write to.
pub(crate) struct CompiledCache(pub(crate) PathBuf);

/// Wasmtime's own output for one verified component. It is a copy, so no later change to the cache can reach it.
enum Compiled {
    Bytes(Vec<u8>),
    /// An anonymous file, which Wasmtime can map without copying the bytes again.
    Mappable(File),
}

impl CompiledCache {
    /// The digest of the code that a file in the folder was compiled from.
    pub(crate) fn source_of(file: &Path) -> Option<Digest> {
        file.file_name()?.to_str()?.split('-').next()?.parse().ok()
    }
}

/// Compiles a component, or finds it in the cache.
pub(super) fn component(
    engine: &Engine,
    source: VerifiedCode,
    cache: Option<&CompiledCache>,
) -> wasmtime::Result<Component> {
    Compiled::get(engine, source, cache)?.load(engine)
}

impl Compiled {
    fn get(engine: &Engine, source: VerifiedCode, cache: Option<&CompiledCache>) -> wasmtime::Result<Self> {
        let mut settings = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut settings);
        let name = format!("{}-{:016x}.cwasm", source.digest(), settings.finish());
        let path = cache.map(|cache| cache.0.join(&name));

        let cached = path.as_deref().and_then(|path| match unseal_mappable(&name, path) {
            Some(copy) => Some(Self::Mappable(copy)),
            None => unseal(&name, path, Vec::new()).map(Self::Bytes),
        });
        if let Some(cached) = cached {
            return Ok(cached);
        }
        let code = engine.precompile_component(source.bytes())?;
        if let Some(path) = path {
            let mut seal = seal(&name);
            seal.update(&code);
            // A failed write only makes the next start slower.
            let _ = files::write(&path, &[&code, seal.finish().as_bytes().as_slice()].concat(), Readers::Owner);
        }
        Ok(Self::Bytes(code))
    }

    #[expect(unsafe_code, reason = "Wasmtime cannot check that serialised code is its own")]
    fn load(self, engine: &Engine) -> wasmtime::Result<Component> {
        let code = match self {
            Self::Bytes(code) => code,
            Self::Mappable(mut copy) => {
                // SAFETY: the copy holds bytes from `precompile_component`, as their seal showed, and cannot change.
                if let Ok(mapped) =
                    unsafe { Component::deserialize_file(engine, format!("/dev/fd/{}", copy.as_raw_fd())) }
                {
                    return Ok(mapped);
                }
                // Some systems have no `/dev/fd`, or map no code from an anonymous file.
                let mut code = Vec::new();
                copy.rewind().and_then(|()| copy.read_to_end(&mut code))?;
                code
            }
        };
        // SAFETY: the bytes came from `precompile_component`, just now or through a copy whose seal matched.
        unsafe { Component::deserialize(engine, code) }
    }
}

/// Starts the hash that ends a cache file. It covers the file's name, so no component's code can replace another's.
fn seal(name: &str) -> Hasher {
    let mut hasher = Hasher::default();
    hasher.update(name);
    hasher
}

/// Copies a cache file's code into `copy`. None if the hash at its end does not match what was copied, or if another
/// user could have written the file.
fn unseal<W: Write>(name: &str, path: &Path, mut copy: W) -> Option<W> {
    let mut file = File::open(path).ok()?;
    let is_own =
        |metadata: &Metadata| metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o022 == 0;
    let size = file.metadata().ok().filter(is_own).filter(|metadata| metadata.len() <= MAX_COMPILED_BYTES)?.len();
    let (mut left, mut found) = (size.checked_sub(32)? as usize, [0; 32]);
    // Hashing takes as long as copying, and a Python pack has 40 MB of code.
    let digest = thread::scope(|scope| {
        let (to_hash, chunks) = mpsc::sync_channel::<Vec<u8>>(4);
        let hash = move || {
            let mut seal = seal(name);
            chunks.iter().for_each(|chunk| seal.update(chunk));
            seal.finish()
        };
        let hashing = thread::Builder::new().spawn_scoped(scope, hash).ok()?;
        while left > 0 {
            let mut chunk = vec![0; left.min(CHUNK)];
            file.read_exact(&mut chunk).and_then(|()| copy.write_all(&chunk)).ok()?;
            left -= chunk.len();
            to_hash.send(chunk).ok()?;
        }
        drop(to_hash);
        hashing.join().ok()
    })?;
    file.read_exact(&mut found).ok()?;
    (*digest.as_bytes() == found).then_some(copy)
}

/// Runs `unseal` into a memfd, which the kernel then lets nothing change, not even by its path under `/proc`.
#[cfg(target_os = "linux")]
fn unseal_mappable(name: &str, path: &Path) -> Option<File> {
    use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};
    use rustix::process::{Resource, getrlimit};

    // Under `ulimit -f`, the kernel would end the process for a copy that is too large.
    if getrlimit(Resource::Fsize).current.is_some() {
        return None;
    }
    let empty = memfd_create("toolpen-code", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING).ok()?;
    let copy = unseal(name, path, File::from(empty))?;
    fcntl_add_seals(&copy, SealFlags::WRITE | SealFlags::SHRINK | SealFlags::GROW).ok()?;
    Some(copy)
}

#[cfg(not(target_os = "linux"))]
fn unseal_mappable(_name: &str, _path: &Path) -> Option<File> {
    None
}
