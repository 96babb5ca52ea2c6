//! The intake's file, and the lease on it.
//!
//! The file is a series of frames: a length, a CRC-32 and a payload. The first is the [`Header`].

use std::fs::{File, TryLockError};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;
use std::time::{Duration, Instant};

use crate::contract::limits::MAX_INTAKE_BYTES;

/// After this long the caller is told that the file is locked, and decides whether to try again.
const PATIENCE: Duration = Duration::from_millis(2);
const FRAMING: usize = 8;
const HEADER_BYTES: u64 = FRAMING as u64 + 16;

/// `T` is what the holder of a lease knows while it lasts.
pub(super) struct IntakeFile<T> {
    file: File,
    lease: Option<Lease<T>>,
}

struct Lease<T> {
    number: u64,
    end: u64,
    known: T,
}

#[derive(Clone, Copy)]
struct Header {
    /// Changes whenever a lease is taken away or given.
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

impl<T> IntakeFile<T> {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        let file = File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)?;
        Ok(Self { file, lease: None })
    }

    /// What this process knows under its lease. None if it has none. It may have lost one without knowing, which only
    /// [`Self::append`] tells.
    pub(super) fn known(&mut self) -> Option<&mut T> {
        self.lease.as_mut().map(|lease| &mut lease.known)
    }

    pub(super) fn appended(&self) -> u64 {
        self.lease.as_ref().map_or(0, |lease| lease.end)
    }

    pub(super) fn give_up(&mut self) {
        self.lease = None;
    }

    /// Appends an entry. False if the lease is lost, or the file is full or fails. A transaction must then do the work,
    /// or say why not.
    pub(super) fn append(&mut self, entry: &[u8]) -> bool {
        let frame = frame(entry);
        let Some(lease) = self.lease.as_mut().filter(|lease| lease.end + frame.len() as u64 <= MAX_INTAKE_BYTES) else {
            return false;
        };
        let appended = locked(&self.file, |file| match header(file)? {
            Some(header) if header.lease == lease.number => file.write_all_at(&frame, lease.end).map(|()| true),
            _ => Ok(false),
        });
        lease.end += frame.len() as u64;
        if !matches!(appended, Ok(true)) {
            self.give_up();
        }
        self.lease.is_some()
    }

    /// The entries that wait, if any do. The lease stays with its holder.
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

    /// Ends any lease, and gives the entries that wait. The caller holds the database's write lock, so that none is
    /// given before it has committed.
    pub(super) fn seize(&mut self) -> io::Result<Batch> {
        self.give_up();
        locked(&self.file, |file| {
            let mut batch = batch(file)?;
            batch.then.lease = batch.then.lease.wrapping_add(1);
            let taken = header(file)?.map_or(HEADER_BYTES, |header| header.taken);
            set_header(file, Header { taken, ..batch.then }).map(|()| batch)
        })
    }

    /// Empties the file and takes the lease, once the database has committed what [`Self::seize`] gave.
    /// If another transaction has begun since, this is left to that.
    pub(super) fn renew(&mut self, Batch { then, .. }: &Batch, known: T) -> io::Result<()> {
        let number = then.lease.wrapping_add(1);
        self.lease = locked(&self.file, |file| {
            if header(file)?.is_none_or(|now| now.lease != then.lease) {
                return Ok(None);
            }
            set_header(file, Header { lease: number, taken: HEADER_BYTES })?;
            if then.taken > HEADER_BYTES {
                file.set_len(HEADER_BYTES)?;
            }
            Ok(Some(Lease { number, end: HEADER_BYTES, known }))
        })?;
        Ok(())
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
    let end = file.metadata()?.len();
    let waiting = end.saturating_sub(taken);
    let mut bytes = vec![0; waiting.min(MAX_INTAKE_BYTES) as usize];
    file.read_exact_at(&mut bytes, taken)?;
    Ok(Batch { excess: waiting - bytes.len() as u64, bytes, then: Header { lease, taken: end } })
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
        let batch = intake.seize().unwrap();
        intake.renew(&batch, ()).unwrap();
        let entry = vec![1; MAX_INTAKE_BYTES as usize / 4];
        assert_eq!([(); 4].map(|()| intake.append(&entry)), [true, true, true, false]);
        assert!(intake.seize().unwrap().entries() == (vec![&entry[..]; 3], 0));
    }

    #[test]
    fn what_lies_past_the_limit_is_counted_and_not_read() {
        let folder = tempfile::tempdir().unwrap();
        let mut intake = IntakeFile::<()>::open(&folder.path().join("intake")).unwrap();
        intake.file.set_len(HEADER_BYTES + MAX_INTAKE_BYTES + 9).unwrap();
        let batch = intake.seize().unwrap();
        assert_eq!((batch.len() as u64, batch.entries().1), (MAX_INTAKE_BYTES, MAX_INTAKE_BYTES + 9));
    }
}
