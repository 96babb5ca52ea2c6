//! The intake's file, and the lease on it.
//!
//! The file is a series of frames: a length, a CRC-32 and a payload. The first is the [`Header`].

use std::fs::{File, TryLockError};
use std::io::{self, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;
use std::time::{Duration, Instant};

use crate::contract::limits::MAX_INTAKE_BYTES;

/// After this long the caller is told that the file is locked, and decides whether to try again.
const PATIENCE: Duration = Duration::from_millis(2);
/// A process that is further behind than this reads the database again, and not all that it has missed.
const MOST_FOLLOWED: u64 = 1 << 20;
const FRAMING: usize = 8;
const HEADER_BYTES: u64 = FRAMING as u64 + 16;

pub(super) struct IntakeFile {
    file: File,
    /// The lease under which this process last looked, and where the entries ended then.
    seen: Option<(u64, u64)>,
}

/// The file, locked, with a lease on it, and read to its end.
pub(super) struct Followed<'a> {
    file: &'a File,
    end: &'a mut u64,
    /// If so, this process has missed something, and must forget what it knew. The entries are then all that wait.
    pub(super) is_afresh: bool,
    /// What other processes have appended since this one last looked.
    pub(super) entries: Vec<&'a [u8]>,
}

#[derive(Clone, Copy)]
struct Header {
    /// Rises whenever a lease is ended or given. It is even while there is one.
    lease: u64,
    /// Up to here the database has the entries. This only saves work: taking one in twice does no harm.
    taken: u64,
}

/// The entries that the database may lack.
pub(super) struct Batch {
    bytes: Vec<u8>,
    /// The header as it is to be once they are committed.
    then: Header,
    /// What lay past the limit, and was not read.
    excess: u64,
}

impl IntakeFile {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        let file = File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)?;
        Ok(Self { file, seen: None })
    }

    /// How large the file was when this process last looked.
    pub(super) fn len(&self) -> u64 {
        self.seen.map_or(0, |(_, end)| end)
    }

    /// Locks the file, and gives `work` what is new in it. None if there is no lease, if the file is damaged or fails, or
    /// if `work` gives none. A transaction must then do the work, or say why not.
    pub(super) fn follow<T>(&mut self, work: impl FnOnce(Followed) -> Option<T>) -> Option<T> {
        let seen = self.seen.take();
        let followed = locked(&self.file, |file| {
            let Some(Header { lease, taken }) = header(file)?.filter(|header| header.lease % 2 == 0) else {
                return Ok(None);
            };
            let size = (&*file).seek(SeekFrom::End(0))?;
            let is_near = |end: &u64| size.checked_sub(*end).is_some_and(|missed| missed <= MOST_FOLLOWED);
            let known = seen.filter(|(known, _)| *known == lease).map(|(_, end)| end).filter(is_near);
            let batch = read_from(file, known.unwrap_or(taken), Header { lease, taken: size })?;
            let (mut end, (entries, damaged)) = (size, batch.entries());
            if damaged > 0 || size < taken {
                return Ok(None);
            }
            Ok(work(Followed { file, end: &mut end, is_afresh: known.is_none(), entries })
                .map(|done| (done, (lease, end))))
        });
        let (done, seen) = followed.ok()??;
        self.seen = Some(seen);
        Some(done)
    }

    /// The entries that wait, if any do. The lease goes on.
    pub(super) fn peek(&self) -> io::Result<Option<Batch>> {
        // In this order, an entry that was whole before the first look is either seen or in the database.
        let taken = header(&self.file)?.map_or(HEADER_BYTES, |header| header.taken);
        if self.file.metadata()?.len() <= taken {
            return Ok(None);
        }
        locked(&self.file, batch).map(Some)
    }

    /// Notes that the database has committed what [`Self::peek`] gave.
    pub(super) fn note_taken(&self, Batch { then, .. }: &Batch) -> io::Result<()> {
        locked(&self.file, |file| match header(file)? {
            Some(now) if now.lease != then.lease || now.taken >= then.taken => Ok(()),
            _ => set_header(file, *then),
        })
    }

    /// Ends any lease, and gives the entries that wait, and whether this process had seen all that was written under that
    /// lease. The caller holds the database's write lock, so that no lease is given before it has committed.
    pub(super) fn seize(&mut self) -> io::Result<(Batch, bool)> {
        let seen = self.seen.take();
        locked(&self.file, |file| {
            let mut batch = batch(file)?;
            let has_seen_all = seen == Some((batch.then.lease, batch.then.taken));
            batch.then.lease = batch.then.lease.wrapping_add(1) | 1;
            let taken = header(file)?.map_or(HEADER_BYTES, |header| header.taken);
            set_header(file, Header { taken, ..batch.then }).map(|()| (batch, has_seen_all))
        })
    }

    /// Empties the file and gives a new lease, once the database has committed what [`Self::seize`] gave.
    /// If another transaction has begun since, this is left to that.
    pub(super) fn renew(&mut self, Batch { then, .. }: &Batch) -> io::Result<()> {
        let number = then.lease.wrapping_add(1);
        self.seen = locked(&self.file, |file| {
            if header(file)?.is_none_or(|now| now.lease != then.lease) {
                return Ok(None);
            }
            set_header(file, Header { lease: number, taken: HEADER_BYTES })?;
            if then.taken > HEADER_BYTES {
                file.set_len(HEADER_BYTES)?;
            }
            Ok(Some((number, HEADER_BYTES)))
        })?;
        Ok(())
    }
}

impl Followed<'_> {
    /// None if the file is full or fails.
    pub(super) fn append(self, entry: &[u8]) -> Option<()> {
        let frame = Some(frame(entry)).filter(|frame| *self.end + frame.len() as u64 <= MAX_INTAKE_BYTES)?;
        self.file.write_all_at(&frame, *self.end).ok().map(|()| *self.end += frame.len() as u64)
    }
}

impl Batch {
    pub(super) fn len(&self) -> usize {
        self.bytes.len()
    }

    /// The entries up to the first damage, and how many bytes are left from there. No later frame is searched for,
    /// since a tool's result could hold a forged one.
    pub(super) fn entries(&self) -> (Vec<&[u8]>, u64) {
        let (mut entries, mut rest) = (Vec::new(), self.bytes.as_slice());
        while let Some((entry, after)) = unframe(rest) {
            entries.push(entry);
            rest = after;
        }
        (entries, rest.len() as u64 + self.excess)
    }
}

fn batch(file: &File) -> io::Result<Batch> {
    let Header { lease, taken } = match header(file)? {
        Some(header) => header,
        // No holder of an earlier lease may find its number here again.
        None => Header { lease: getrandom::u64()?, taken: HEADER_BYTES },
    };
    read_from(file, taken, Header { lease, taken: file.metadata()?.len() })
}

/// Reads from `start` up to where `then` has taken all.
fn read_from(file: &File, start: u64, then: Header) -> io::Result<Batch> {
    let waiting = then.taken.saturating_sub(start);
    let mut bytes = vec![0; waiting.min(MAX_INTAKE_BYTES) as usize];
    file.read_exact_at(&mut bytes, start)?;
    Ok(Batch { excess: waiting - bytes.len() as u64, bytes, then })
}

/// The header, unless the file is new or damaged.
fn header(file: &File) -> io::Result<Option<Header>> {
    let mut bytes = [0; HEADER_BYTES as usize];
    let length = file.read_at(&mut bytes, 0)?;
    Ok(match unframe(&bytes[..length]).map(|(payload, _)| payload.as_chunks().0) {
        Some(&[lease, taken]) => Some(Header { lease: u64::from_be_bytes(lease), taken: u64::from_be_bytes(taken) }),
        _ => None,
    })
}

fn set_header(file: &File, Header { lease, taken }: Header) -> io::Result<()> {
    file.write_all_at(&frame([lease, taken].map(u64::to_be_bytes).as_flattened()), 0)
}

pub(super) fn frame(payload: &[u8]) -> Vec<u8> {
    [&(payload.len() as u32).to_be_bytes(), &crc32fast::hash(payload).to_be_bytes(), payload].concat()
}

/// A frame's payload, and what follows it. None is empty, so zeros are no frame.
pub(super) fn unframe(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    let (check, rest) = rest.split_first_chunk()?;
    let (payload, rest) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
    (!payload.is_empty() && crc32fast::hash(payload) == u32::from_be_bytes(*check)).then_some((payload, rest))
}

/// The lock is held for microseconds, unless its holder has been stopped.
fn locked<R>(file: &File, work: impl FnOnce(&File) -> io::Result<R>) -> io::Result<R> {
    let mut since = None;
    loop {
        match file.try_lock() {
            Ok(()) => break,
            Err(TryLockError::WouldBlock) if since.get_or_insert_with(Instant::now).elapsed() < PATIENCE => {
                std::thread::sleep(Duration::from_micros(50));
            }
            Err(error) => return Err(error.into()),
        }
    }
    let done = work(file);
    file.unlock().and(done)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_intake_takes_no_more_and_keeps_what_it_has() {
        let folder = tempfile::tempdir().unwrap();
        let mut intake = IntakeFile::open(&folder.path().join("intake")).unwrap();
        let (batch, _) = intake.seize().unwrap();
        intake.renew(&batch).unwrap();
        let entry = vec![1; MAX_INTAKE_BYTES as usize / 4];
        assert_eq!([(); 4].map(|()| intake.follow(|file| file.append(&entry)).is_some()), [true, true, true, false]);
        assert!(intake.seize().unwrap().0.entries() == (vec![&entry[..]; 3], 0));
    }

    #[test]
    fn what_lies_past_the_limit_is_counted_and_not_read() {
        let folder = tempfile::tempdir().unwrap();
        let mut intake = IntakeFile::open(&folder.path().join("intake")).unwrap();
        intake.file.set_len(HEADER_BYTES + MAX_INTAKE_BYTES + 9).unwrap();
        let (batch, _) = intake.seize().unwrap();
        assert_eq!((batch.len() as u64, batch.entries().1), (MAX_INTAKE_BYTES, MAX_INTAKE_BYTES + 9));
    }
}
