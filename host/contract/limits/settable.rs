//! The limits that an operator can set under `[limits]`: their defaults and ranges, and the error of going past one.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use bytesize::ByteSize;
use serde::de::{Deserialize, Deserializer, Error as _};

use super::{GIB, KIB, MIB};
use crate::contract::text::suggest;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Unit {
    Millis,
    Bytes,
    Count,
}

macro_rules! limits {
    ($($variant:ident $name:literal $scope:ident $unit:ident $default:expr, $range:expr, $what:literal;)*) => {
        /// A limit that the operator can set.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub(crate) enum Limit { $($variant),* }

        impl Limit {
            pub(crate) const ALL: &[Self] = &[$(Self::$variant),*];

            /// The code of a call that went past it.
            pub(crate) fn code(self) -> &'static str {
                match self { $(Self::$variant => concat!("limit_", $name)),* }
            }
        }

        const SPECS: &[Spec] = &[$(Spec {
            limit: Limit::$variant, name: $name, scope: Scope::$scope, unit: Unit::$unit,
            default: $default, range: $range, what: $what
        }),*];
    };
}

/// Whether each pack can have its own value of a limit, or one value shapes the whole process.
#[derive(PartialEq)]
enum Scope {
    Pack,
    Host,
}

struct Spec {
    limit: Limit,
    name: &'static str,
    scope: Scope,
    unit: Unit,
    default: u64,
    range: std::ops::RangeInclusive<u64>,
    what: &'static str,
}

// Each row: the variant, the name in toolpen.toml, the scope, the unit, the default, the range, and what a call did
// that went past it. A new row is all that the settings, the error and its code need. Enforce it with `Limits::check`.
limits! {
    Timeout "timeout" Pack Millis 30_000, 1..=86_400_000, "ran too long";
    Memory "memory" Pack Bytes 256 * MIB, 64 * KIB..=64 * GIB, "asked for too much memory";
    TableElements "table_elements" Pack Count 1_000_000, 1..=100_000_000, "asked for too many table elements";
    Stack "stack" Host Bytes 2 * MIB, 64 * KIB..=256 * MIB, "overflowed its stack";
    Handles "handles" Pack Count 1024, 16..=1_000_000, "held too many handles open";
    ScratchBytes "scratch_bytes" Pack Bytes 2 * GIB, 0..=1024 * GIB, "wrote too much";
    ScratchFiles "scratch_files" Pack Count 100_000, 0..=100_000_000, "changed too many files";
    DraftBytes "draft_bytes" Pack Bytes 512 * MIB, 0..=1024 * GIB, "would make its run's draft too large";
    Paths "paths" Pack Count 1_000_000, 1..=100_000_000, "looked at too many paths";
    ArgumentBytes "argument_bytes" Pack Bytes 8 * MIB, 2..=48 * MIB, "has arguments that are too large";
    ResultBytes "result_bytes" Pack Bytes 8 * MIB, 2..=GIB, "returned too much";
    OutputBytes "output_bytes" Pack Bytes 8 * MIB, 0..=1024 * GIB, "printed too much";
    HttpRequests "http_requests" Pack Count 100, 0..=100_000, "made too many HTTP requests";
    HttpBytes "http_bytes" Pack Bytes 64 * MIB, 0..=4 * GIB, "sent and received too much over HTTP";
    StartTimeout "start_timeout" Pack Millis 120_000, 1..=86_400_000, "waited too long for its server to start";
    ProcessMemory "process_memory" Pack Bytes 4 * GIB, MIB..=1024 * GIB, "took too much memory in its processes";
    Processes "processes" Pack Count 1024, 8..=1_000_000, "started too many processes and threads";
    RunProcesses "run_processes" Pack Count 8, 1..=1024, "needed a process for one run too many";
    TmpBytes "tmp_bytes" Pack Bytes GIB, 4 * KIB..=1024 * GIB, "filled its /tmp";
    CompareEvery "compare_every" Pack Millis 60_000, 100..=86_400_000, "was not compared in time";
    CallsPerMinute "calls_per_minute" Pack Count 3000, 1..=1_000_000_000, "is over the tool's rate budget";
    RunCallsPerMinute "run_calls_per_minute" Pack Count 1000, 1..=1_000_000_000, "is over its run's rate budget";
    RepeatsPerMinute "repeats_per_minute" Pack Count 20, 1..=1_000_000_000, "is one repeat too many";
    CallsAtOnce "calls_at_once" Host Count 32, 1..=128, "found every slot busy";
    Queue "queue" Host Count 1024, 0..=100_000, "found too many others waiting";
    PageSize "page_size" Host Count 1000, 1..=1_000_000, "listed too much at once";
    Connections "connections" Host Count 512, 1..=8192, "found too many connections open";
    Sessions "sessions" Host Count 256, 1..=100_000, "found too many sessions open";
    Runs "runs" Host Count 4096, 1..=1_000_000, "found too many runs in memory";
    ClientTimeout "client_timeout" Host Millis 30_000, 1..=3_600_000, "was sent too slowly";
}

impl Limit {
    fn spec(self) -> &'static Spec {
        &SPECS[self as usize]
    }

    pub(crate) fn name(self) -> &'static str {
        self.spec().name
    }

    /// Whether the limit shapes the whole process, so that no pack can have its own.
    pub(crate) fn is_host_wide(self) -> bool {
        self.spec().scope == Scope::Host
    }
}

impl Unit {
    /// Reads `"30s"`, `"256MiB"` or a number.
    pub(crate) fn parse(self, value: &toml::Value) -> Result<u64, String> {
        let parsed = match (self, value) {
            (Self::Millis, toml::Value::String(text)) => {
                humantime::parse_duration(text).ok().and_then(|time| time.as_millis().try_into().ok())
            }
            (Self::Bytes, toml::Value::String(text)) => text.parse::<ByteSize>().ok().map(|size| size.as_u64()),
            (Self::Bytes | Self::Count, toml::Value::Integer(number)) => (*number).try_into().ok(),
            _ => None,
        };
        parsed.ok_or_else(|| {
            let wanted = match self {
                Self::Millis => "a time with its unit, in quotes, such as \"30s\"",
                Self::Bytes => "a size such as \"256MiB\"",
                Self::Count => "a whole number",
            };
            format!("expected {wanted}, not {value}")
        })
    }

    pub(crate) fn show(self, value: u64) -> String {
        match self {
            Self::Millis => humantime::format_duration(Duration::from_millis(value)).to_string(),
            Self::Bytes => ByteSize(value).display().iec().to_string().replace(".0 ", " "),
            Self::Count => value.to_string(),
        }
    }
}

/// The limits that a `[limits]` table sets.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Overrides(pub(crate) BTreeMap<Limit, u64>);

impl<'de> Deserialize<'de> for Overrides {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let read = |(key, value): (String, toml::Value)| {
            let Some(spec) = SPECS.iter().find(|spec| spec.name == key) else {
                let advice = suggest(&key, SPECS.iter().map(|spec| spec.name));
                return Err(format!("unknown limit `{key}`; {advice}"));
            };
            let value = spec.unit.parse(&value).map_err(|problem| format!("`{key}`: {problem}"))?;
            if !spec.range.contains(&value) {
                let (low, high) = (spec.unit.show(*spec.range.start()), spec.unit.show(*spec.range.end()));
                return Err(format!("`{key}` must lie between {low} and {high}"));
            }
            Ok((spec.limit, value))
        };
        let table = toml::Table::deserialize(deserializer)?;
        table.into_iter().map(read).collect::<Result<_, _>>().map(Self).map_err(D::Error::custom)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Limits {
    values: [u64; SPECS.len()],
    /// Which of them an operator has set.
    is_set: [bool; SPECS.len()],
}

impl Default for Limits {
    fn default() -> Self {
        Self { values: std::array::from_fn(|index| SPECS[index].default), is_set: [false; SPECS.len()] }
    }
}

impl Limits {
    pub(crate) fn with(mut self, overrides: &Overrides) -> Self {
        for (limit, value) in &overrides.0 {
            (self.values[*limit as usize], self.is_set[*limit as usize]) = (*value, true);
        }
        let Some(calls) = overrides.0.get(&Limit::CallsPerMinute) else { return self };
        // An operator who allows so many calls, and says nothing of repeats, may mean the same call each time.
        let repeats = (Limit::RepeatsPerMinute, Limit::RepeatsPerMinute.spec().default.max(*calls));
        // One run must leave its client's others something.
        for (limit, value) in [repeats, (Limit::RunCallsPerMinute, calls.div_ceil(3))] {
            if !self.is_set[limit as usize] {
                self.values[limit as usize] = value;
            }
        }
        self
    }

    /// These limits, with the host-wide ones as they were when the host started.
    pub(crate) fn within(mut self, host: &Self) -> Self {
        for spec in SPECS.iter().filter(|spec| spec.limit.is_host_wide()) {
            self.values[spec.limit as usize] = host.get(spec.limit);
        }
        self
    }

    /// These limits, with one that no setting bounds.
    pub(crate) fn raised(mut self, limit: Limit, value: u64) -> Self {
        self.values[limit as usize] = value;
        self
    }

    pub(crate) fn get(&self, limit: Limit) -> u64 {
        self.values[limit as usize]
    }

    pub(crate) fn size(&self, limit: Limit) -> usize {
        self.get(limit).try_into().unwrap_or(usize::MAX)
    }

    pub(crate) fn timeout(&self) -> Duration {
        Duration::from_millis(self.get(Limit::Timeout))
    }

    pub(crate) fn exceeded(&self, limit: Limit) -> Exceeded {
        Exceeded { limit, allowed: self.get(limit) }
    }

    pub(crate) fn check(&self, limit: Limit, used: u64) -> Result<(), Exceeded> {
        if used > self.get(limit) { Err(self.exceeded(limit)) } else { Ok(()) }
    }
}

/// A call went past a limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Exceeded {
    pub(crate) limit: Limit,
    pub(crate) allowed: u64,
}

impl fmt::Display for Exceeded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Spec { name, unit, what, .. } = self.limit.spec();
        let allowed = unit.show(self.allowed);
        write!(
            f,
            "the call {what}: the limit `{name}` is {allowed}. An operator can raise it under [limits] in toolpen.toml"
        )
    }
}

impl std::error::Error for Exceeded {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_lists_every_limit_with_its_default() {
        let manual = include_str!("../../../docs/limits.md");
        for spec in SPECS {
            let row = format!("| `{}` | {} |", spec.name, spec.unit.show(spec.default));
            assert!(manual.contains(&row), "{row}");
        }
    }

    #[test]
    fn a_raised_budget_allows_as_many_repeats_unless_those_are_set_too() {
        let repeats = |tables: &[&str]| {
            let tables = tables.iter().map(|table| toml::from_str::<Overrides>(table).unwrap());
            tables.fold(Limits::default(), |limits, table| limits.with(&table)).get(Limit::RepeatsPerMinute)
        };
        assert_eq!(
            [repeats(&[]), repeats(&["calls_per_minute = 3"]), repeats(&["calls_per_minute = 99"])],
            [20, 20, 99]
        );
        assert_eq!(repeats(&["repeats_per_minute = 5", "calls_per_minute = 99"]), 5);
        assert_eq!(repeats(&["calls_per_minute = 99", "repeats_per_minute = 5"]), 5);
    }

    #[test]
    fn a_limit_is_read_with_its_unit_and_checked_against_its_range() {
        let read = |text: &str| toml::from_str::<Overrides>(text).map(|set| Limits::default().with(&set));
        let limits = read("timeout = '1m 30s'\nmemory = '1 GiB'\nhandles = 20").unwrap();
        assert_eq!((limits.get(Limit::Timeout), limits.get(Limit::Memory)), (90_000, GIB));
        for (text, complaint) in [
            ("timeout = 30", "with its unit"),
            ("memory = 256", "between 64 KiB and 64 GiB"),
            ("handles = -1", "whole number"),
            ("timout = '1s'", "did you mean `timeout`?"),
        ] {
            assert!(read(text).unwrap_err().to_string().contains(complaint), "{text}");
        }
    }
}
