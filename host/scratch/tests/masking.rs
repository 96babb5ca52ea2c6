//! Secrets in files that may otherwise be read.

use super::super::mask::SEGMENT;
use super::super::twin::{Call, Item, Site, file, link, tree};
use super::{Errno, Writes, changes, errno};
use crate::contract::Limits;
use crate::scratch::Protection;

const SECRET: &str = "q7Zp2Lx9Vt4Bn8Kd3Rw6Hy1Mc5Fs0Gj7Ua2E";

fn guarded(site: &Site, writes: Writes) -> Call {
    Call::with(site, writes, Protection::new(&Default::default()).unwrap(), Limits::default())
}

#[test]
fn a_secret_is_masked_however_its_file_is_read_in_pieces() {
    // The secret lies across the border between two segments.
    let start = SEGMENT as usize - 20;
    let whole = format!("{} ghp_{SECRET}\n{}", ".".repeat(start), ".".repeat(100));
    let site = Site::new(&tree([("log", file(&whole))]));
    for length in [1, 7, 64] {
        let mut call = guarded(&site, Writes::Allowed);
        let handle = call.open("log").unwrap();
        let offsets: Vec<usize> = (start..whole.len()).step_by(length).collect();
        let mut pieces: Vec<_> =
            offsets.iter().rev().map(|at| call.scratch.read(handle, *at as u64, length).unwrap()).collect();
        pieces.reverse();
        assert_eq!(
            String::from_utf8(pieces.concat()).unwrap(),
            whole[start..].replace(SECRET, &"*".repeat(SECRET.len()))
        );
    }
}

#[test]
fn a_secret_is_masked_in_utf16_and_behind_a_symlink_with_a_settings_files_name() {
    let utf16 = |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>();
    let site = Site::new(&tree([
        ("pip.ini", Item::File { bytes: utf16("password = hunter2\r\n"), mode: 0o600 }),
        (".npmrc", link("dotfiles/npm")),
        ("dotfiles/npm", file("_auth=hunter2")),
    ]));
    let mut call = guarded(&site, Writes::Allowed);
    let handle = call.open("pip.ini").unwrap();
    assert_eq!(call.scratch.read(handle, 0, 100).unwrap(), utf16("password = *******\r\n"));
    assert_eq!(call.read(".npmrc").unwrap(), "_auth=*******");
}

#[test]
fn a_masked_file_cannot_be_written_moved_or_deleted_and_one_without_a_secret_can() {
    let late = format!("{} ghp_{SECRET}", ".".repeat(3 * SEGMENT as usize));
    let site = Site::new(&tree([
        ("gradle.properties", file("storePassword=hunter2")),
        ("late", file(&late)),
        ("other", file("other")),
        ("plain/gradle.properties", file("jvmargs=-Xmx2g")),
    ]));
    for writes in [Writes::Allowed, Writes::Observed] {
        let mut call = guarded(&site, writes);
        for path in ["gradle.properties", "late"] {
            let tried =
                [call.edit(path).map(drop), call.write(path, ""), call.remove(path), call.rename("other", path)];
            assert_eq!(tried.map(errno), [Some(Errno::Access); 4], "{path}");
            assert_eq!(errno(call.rename(path, "unmasked")), Some(Errno::Access), "{path}");
        }
        assert!(changes(&mut call).unwrap().is_empty());
    }
    guarded(&site, Writes::Allowed).write("plain/gradle.properties", "jvmargs=-Xmx4g").unwrap();
}

#[test]
fn a_file_with_a_keys_ending_is_hidden_unless_its_content_is_public() {
    let certificate = "# Issuer: Example\n-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----\n";
    let site = Site::new(&tree([
        (
            "both.pem",
            file(&format!("{certificate}-----BEGIN EC PRIVATE KEY-----\nMHcC\n-----END EC PRIVATE KEY-----\n")),
        ),
        ("ca.pem", file(certificate)),
        ("deck.key/Index.zip", file("")),
        ("master.key", file("3f1c9a7be02d44c8a1f6b5d2e9c07a13")),
        ("talk.key", file("PK\x03\x04slides")),
    ]));
    let mut call = guarded(&site, Writes::Allowed);
    assert_eq!(call.list(".").unwrap(), ["ca.pem", "deck.key", "talk.key"]);
    assert_eq!(["both.pem", "master.key"].map(|path| errno(call.read(path))), [Some(Errno::Access); 2]);
    call.remove("ca.pem").unwrap();
}
