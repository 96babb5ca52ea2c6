//! The scratch layer's plain types, as WASI spells them.

use std::time::UNIX_EPOCH;

use wasmtime_wasi::p2::bindings::filesystem::types::{
    Datetime, DescriptorStat, DescriptorType, ErrorCode, MetadataHashValue, NewTimestamp, PathFlags,
};
use wasmtime_wasi::p2::{FsError, StreamError};

use crate::scratch::{Errno, Fault, Follow, Kind, Stat};

const NANOSECONDS: i64 = 1_000_000_000;

pub(super) fn follow(flags: PathFlags) -> Follow {
    if flags.contains(PathFlags::SYMLINK_FOLLOW) { Follow::Always } else { Follow::OnSlash }
}

pub(super) fn hash(serial: u64) -> MetadataHashValue {
    MetadataHashValue { lower: serial, upper: 0 }
}

/// Nanoseconds since 1970, unless the time is to stay as it is.
pub(super) fn instant(time: NewTimestamp) -> Option<i64> {
    let (seconds, nanoseconds) = match time {
        NewTimestamp::NoChange => return None,
        NewTimestamp::Now => UNIX_EPOCH.elapsed().map_or((0, 0), |since| (since.as_secs(), since.subsec_nanos())),
        NewTimestamp::Timestamp(Datetime { seconds, nanoseconds }) => (seconds, nanoseconds),
    };
    Some(i64::try_from(seconds).unwrap_or(i64::MAX).saturating_mul(NANOSECONDS).saturating_add(nanoseconds.into()))
}

impl From<Kind> for DescriptorType {
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::File => Self::RegularFile,
            Kind::Folder => Self::Directory,
            Kind::Link => Self::SymbolicLink,
            // It may be a FIFO, a socket or a device.
            Kind::Special => Self::Unknown,
        }
    }
}

impl From<Stat> for DescriptorStat {
    fn from(stat: Stat) -> Self {
        let since = stat.modified.max(0);
        let time = Some(Datetime { seconds: (since / NANOSECONDS) as u64, nanoseconds: (since % NANOSECONDS) as u32 });
        Self {
            type_: stat.kind.into(),
            link_count: 1,
            size: stat.size,
            data_access_timestamp: time,
            data_modification_timestamp: time,
            status_change_timestamp: time,
        }
    }
}

impl From<Errno> for ErrorCode {
    fn from(errno: Errno) -> Self {
        match errno {
            Errno::Access => Self::Access,
            Errno::BadDescriptor => Self::BadDescriptor,
            Errno::CrossDevice => Self::CrossDevice,
            Errno::Exist => Self::Exist,
            Errno::Invalid => Self::Invalid,
            Errno::Io => Self::Io,
            Errno::IsDirectory => Self::IsDirectory,
            Errno::Loop => Self::Loop,
            Errno::NameTooLong => Self::NameTooLong,
            Errno::NoEntry => Self::NoEntry,
            Errno::NotDirectory => Self::NotDirectory,
            Errno::NotEmpty => Self::NotEmpty,
            Errno::NotPermitted => Self::NotPermitted,
            Errno::ReadOnly => Self::ReadOnly,
        }
    }
}

impl From<Fault> for FsError {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Guest(errno) => ErrorCode::from(errno).into(),
            Fault::Fatal(failure) => Self::trap(failure),
        }
    }
}

impl From<Fault> for StreamError {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Guest(errno) => Self::LastOperationFailed(ErrorCode::from(errno).into()),
            Fault::Fatal(failure) => Self::Trap(failure.into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn now_is_a_time_and_no_change_is_none() {
        let before = UNIX_EPOCH.elapsed().unwrap().as_nanos() as i64;
        assert!(instant(NewTimestamp::Now).is_some_and(|now| now >= before));
        assert_eq!(instant(NewTimestamp::NoChange), None);
    }

    #[test]
    fn a_socket_or_a_device_is_not_called_a_fifo() {
        assert_eq!(DescriptorType::from(Kind::Special), DescriptorType::Unknown);
    }
}
