//! Every limit on an input or a call. The fixed ones are here, and those that an operator can set are in `settable`.
//! `docs/limits.md` explains them.

mod settable;

use std::time::Duration;

pub(crate) use settable::{Exceeded, Limit, Limits, Overrides, Unit};

const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

pub(crate) const MAX_PACK_BYTES: u64 = 128 * MIB;
pub(crate) const MAX_MANIFEST_BYTES: u64 = 16 * MIB;
/// A client's settings, a file of cases, and any other text that has no smaller limit.
pub(crate) const MAX_TEXT_FILE_BYTES: u64 = 64 * MIB;
/// Settings, the lock, `pack.toml` and `tests.toml`. Parsing takes up to 100 times a file's size in memory.
pub(crate) const MAX_TOML_BYTES: u64 = 16 * MIB;
/// The values in one JSON document. Two bytes of text can spell a value that takes 72 or more in memory.
pub(crate) const MAX_JSON_VALUES: usize = 5_000_000;
pub(crate) const MAX_KEY_FILE_BYTES: u64 = 64 * KIB;
pub(crate) const MAX_SECRET_BYTES: u64 = 16 * KIB;
pub(crate) const MAX_COMPILED_BYTES: u64 = 2 * GIB;
pub(crate) const MAX_NAME_CHARS: usize = 64;
pub(crate) const MAX_TOOLS_IN_PACK: usize = 1024;
pub(crate) const MAX_GRANTS_OF_A_KIND: usize = 64;
pub(crate) const MAX_DESCRIPTION_CHARS: usize = 32_768;
pub(crate) const MAX_SCHEMA_NODES: usize = 10_000;
pub(crate) const MAX_SCHEMA_DEPTH: usize = 24;
pub(crate) const MAX_PATH_BYTES: usize = 4096;
/// All the paths that one call changes, together.
pub(crate) const MAX_CHANGED_PATH_BYTES: u64 = 32 * MIB;
/// A diff lists this many of the files that went along with a call's moved folders. Past it, it names only the folders.
pub(crate) const MAX_LISTED_MOVED_FILES: usize = 10_000;
/// The error of a run's approval or undo names this many of the files that are in its way.
pub(crate) const MAX_TOLD_RUN_OBSTACLES: usize = 50;
/// A run's report has the reads of this many of its latest calls, and the requests of this many that sent any.
pub(crate) const MAX_RUN_CALLS_READ: usize = 10_000;
pub(crate) const MAX_RUN_READS_LISTED: usize = 10_000;
/// Two edits of a larger file are not merged.
pub(crate) const MAX_MERGED_FILE_BYTES: u64 = 8 * MIB;
/// A larger `*.pem` or `*.key` file is not read to see whether it is all certificates.
pub(crate) const MAX_PUBLIC_KEY_FILE_BYTES: u64 = 2 * MIB;
/// Before a file is changed, this much of it is searched for a secret. All that a tool reads of it is searched.
pub(crate) const MAX_SEARCHED_BEFORE_CHANGE: u64 = 64 * MIB;
/// How many entries of one folder are examined in the search for symlinks with protected names.
pub(crate) const MAX_NAMES_SEARCHED_FOR_LINKS: usize = 100_000;
/// A failed call's error names this many of its denials.
pub(crate) const MAX_TOLD_DENIALS: usize = 3;
pub(crate) const MAX_FILE_NAME_BYTES: usize = 255;
pub(crate) const MAX_SYMLINKS_IN_PATH: usize = 40;
pub(crate) const MAX_SKILL_BYTES: u64 = 32 * MIB;
/// All the skills of one pack. The rest of a pack's size is for its code and its Python packages.
pub(crate) const MAX_SKILLS_BYTES: u64 = 80 * MIB;
pub(crate) const MAX_FILES_IN_SKILLS: usize = 100_000;
pub(crate) const MAX_SKILLS_IN_PACK: usize = 10_000;
/// The search for skills looks into this many folders.
pub(crate) const MAX_SEARCHED_FOLDERS: usize = 200_000;
/// The skills' descriptions in the description of `read_skill`.
pub(crate) const MAX_CATALOGUE_BYTES: usize = 8 * KIB as usize;
/// One answer to a search of the skills.
pub(crate) const MAX_FOUND_SKILLS: usize = 20;
/// A prediction for one script follows this many imports, through the modules of its skill.
pub(crate) const MAX_FOLLOWED_IMPORTS: usize = 2000;
/// A prediction or an error gives this many reasons for which a script cannot run.
pub(crate) const MAX_TOLD_OBSTACLES: usize = 5;
/// How much of each of its streams the error of a script quotes.
pub(crate) const MAX_QUOTED_STREAM_BYTES: usize = 16 * KIB as usize;
pub(crate) const MAX_FILES_IN_SKILL: usize = 4096;
pub(crate) const MAX_FRONT_MATTER_BYTES: usize = 64 * KIB as usize;
/// A program's `args` in `pack.toml`.
pub(crate) const MAX_COMMAND_WORDS: usize = 256;
/// All of a program's arguments, each with 8 bytes more. The preview 1 adapter holds them in one page.
pub(crate) const MAX_ARGV_BYTES: usize = 48 * KIB as usize;
/// A URI or a media type in a result.
pub(crate) const MAX_URI_BYTES: usize = 8 * KIB as usize;
/// A longer line of a tool's log, or message of its progress, is cut.
pub(crate) const MAX_NOTICE_BYTES: usize = 8 * KIB as usize;
/// This many of a call's progress reports are passed on before any are throttled.
pub(crate) const MAX_PROGRESS_BURST: usize = 100;
/// How many compiled components are kept for `pack`, `test` and `--explore`.
pub(crate) const MAX_UNPINNED_COMPILED: usize = 8;
/// How many results of the text filter are cached in the state folder.
pub(crate) const MAX_KEPT_VERDICTS: usize = 32;
/// How many replaced pins the lock keeps for each pack.
pub(crate) const MAX_EARLIER_PINS: usize = 10;
/// How many past calls `observe --from-history` draws on.
pub(crate) const MAX_CASES_FROM_HISTORY: usize = 1000;
/// Observing a tool on made-up cases ends once this many have not counted, and so many more for each observation that
/// it needs.
pub(crate) const MAX_UNCOUNTED_CASES: u64 = 50;
pub(crate) const MAX_UNCOUNTED_CASES_EACH: u64 = 5;
/// No call on a made-up case starts this long after the tool's first.
pub(crate) const OBSERVATION_TIMEOUT: Duration = Duration::from_secs(120);
/// The tries at making up one tool's cases, and the values and characters of padding in one case.
pub(crate) const MAX_CASE_DRAWS: usize = 10_000;
pub(crate) const MAX_CASE_PARTS: usize = 1000;
/// The search for paths to use in cases lists this many names, and gives this many files and as many folders.
pub(crate) const MAX_SURVEYED_NAMES: usize = 10_000;
pub(crate) const MAX_SURVEYED_PATHS: usize = 100;
/// This much of each such file is searched for a secret.
pub(crate) const MAX_SURVEYED_BYTES: u64 = MIB;
/// A call is a repeat if it is one of its client's last so many different calls.
pub(crate) const MAX_CYCLE_CALLS: usize = 8;
pub(crate) const MAX_MEMORIES: usize = 64;
/// One request for random bytes.
pub(crate) const MAX_RANDOM_BYTES: u64 = 16 * MIB;
/// How much of the end of a guest's stderr its error shows.
pub(crate) const MAX_STDERR_BYTES: usize = 2 * KIB as usize;
pub(crate) const MAX_HEADER_BYTES: usize = 64 * KIB as usize;
/// One call's concurrent HTTP connections. Further requests wait for one to end.
pub(crate) const MAX_CONNECTIONS: usize = 6;
/// The longest site that an operator may write. The model reads each in its tool's description.
pub(crate) const MAX_SITE_BYTES: usize = 512;
/// How many times over a reply may be compressed, and still be decoded.
pub(crate) const MAX_CODINGS: usize = 3;
/// How long an attempt has to itself before the next address is tried beside it, as RFC 8305 advises.
pub(crate) const ADDRESS_HEAD_START: Duration = Duration::from_millis(250);
/// How long to wait for a lookup whose answer can be done without.
pub(crate) const QUICK_LOOKUP: Duration = Duration::from_secs(2);
/// One `read-files` reads no larger file than this, and ends once it has read this much, this many files, or in this many
/// folders. Each of those folders is open meanwhile.
pub(crate) const MAX_BULK_BYTES: u64 = MIB;
pub(crate) const MAX_BULK_FILES: usize = 128;
pub(crate) const MAX_BULK_FOLDERS: usize = 16;
/// A record lists this many reads, effects and denials each, and counts the rest.
pub(crate) const MAX_EVENTS_OF_A_KIND: u64 = 1000;
/// The ledger keeps the start of a longer result or error, and says that it did.
pub(crate) const MAX_RECORDED_BYTES: usize = 256 * KIB as usize;
/// A record holds a value of up to this size itself. A longer one is stored apart, once for all the calls that have it.
pub(crate) const MAX_INLINE_VALUE_BYTES: usize = 100;
/// A value over this size is kept only as long as the retention says. Any other lasts as long as its record.
pub(crate) const LARGE_VALUE_BYTES: usize = KIB as usize;
/// Of a trace that has gone, a record keeps the first few denials, with this much of each one's path and reason.
pub(crate) const OUTLINED_DENIALS: usize = 5;
pub(crate) const OUTLINED_BYTES: usize = 200;
/// The room that is held on the disk, so that `prune` can work when that is full.
pub(crate) const LEDGER_RESERVE_BYTES: u64 = 8 * MIB;
/// Read-only calls' records wait in a file of at most this size. Past it, each call waits for the database.
pub(crate) const MAX_INTAKE_BYTES: u64 = 32 * MIB;
/// One step of a search looks at this many records.
pub(crate) const MAX_SEARCHED_RECORDS: usize = 5000;
/// A list of calls reads this much of each one's arguments and error.
pub(crate) const MAX_BRIEF_CHARS: usize = 2000;
/// A diff summarises a file larger than this.
pub(crate) const MAX_DIFFED_FILE_BYTES: u64 = 2 * MIB;
/// A diff names, and does not show, the files that come after this much text.
pub(crate) const MAX_DIFF_BYTES: usize = 16 * MIB as usize;
/// The text of a diff that `show` prints without `--full`.
pub(crate) const MAX_SCREEN_DIFF_BYTES: usize = 128 * KIB as usize;
/// The text of a diff that goes to a model.
pub(crate) const MAX_REPLY_DIFF_BYTES: usize = 64 * KIB as usize;
/// A finding quotes this many places, and this much of each.
pub(crate) const MAX_QUOTES: usize = 50;
pub(crate) const MAX_QUOTE_BYTES: usize = 400;
/// How many of the filter's warnings a review shows.
pub(crate) const MAX_REVIEWED_WARNINGS: usize = 10;
/// How often the filter reads one block, each time without the tools and skills that it has refused.
pub(crate) const MAX_FILTER_READINGS: usize = 4;
/// The reason for a waiver.
pub(crate) const MAX_REASON_BYTES: usize = 4 * KIB as usize;
/// A call's record holds this many of the monitor's marks of each kind, for each pack that they came from.
pub(crate) const MAX_MARKS: usize = 16;
/// When the monitor catches up on a run, it reads the diffs of this many of the latest calls.
pub(crate) const MAX_MONITORED_DIFFS: usize = 200;
/// The monitor looks at this many of a run's latest calls, and reads about this much of them.
pub(crate) const MAX_MONITORED_RECORDS: i64 = 5000;
pub(crate) const MAX_MONITORED_BYTES: i64 = 4 * MIB as i64;
/// However short of room the ledger is, it keeps what the monitor reads of a run until the run has paused for this long.
pub(crate) const MONITORED_PAUSE: Duration = Duration::from_secs(24 * 3600);
/// The resources and pieces of data that the monitor remembers of a run: about one for each word.
pub(crate) const MAX_MONITORED_KEYS: usize = 800_000;
/// All the files that the recorded replies of one `tests.toml` name.
pub(crate) const MAX_REPLY_FILES_BYTES: u64 = 64 * MIB;
/// A throwaway copy of a folder.
pub(crate) const MAX_COPIED_FILES: u64 = 100_000;
pub(crate) const MAX_COPIED_BYTES: u64 = GIB;
/// A longer diff is not put to a person in their client.
pub(crate) const MAX_QUESTION_BYTES: usize = 256 * KIB as usize;
/// The open approval questions of one run. An older one can no longer be answered in its client.
pub(crate) const MAX_OPEN_QUESTIONS: usize = 64;
/// The open approval questions of all of one client's runs.
pub(crate) const MAX_OPEN_QUESTIONS_OF_CLIENT: usize = 1024;
pub(crate) const MAX_RUN_ID_CHARS: usize = 128;
/// The mounts whose protected symlinks are remembered. Each workspace has its own.
pub(crate) const MAX_MOUNTS_WITH_KNOWN_LINKS: usize = 10_000;
/// One message from an MCP client.
pub(crate) const MAX_MESSAGE_BYTES: usize = 64 * MIB as usize;
pub(crate) const MAX_BATCH_MESSAGES: usize = 100;

/// The total size of the messages that a server has in memory. Another waits for room, up to `client_timeout`.
pub(crate) const MAX_BYTES_IN_FLIGHT: usize = 96 * MIB as usize;
/// A message of up to this size, or with up to this many values, waits for no room.
pub(crate) const SMALL_MESSAGE_BYTES: usize = 64 * KIB as usize;
pub(crate) const SMALL_MESSAGE_VALUES: usize = 1000;

// Waiting for other processes.
/// The wait for the landing lock, or for the lock on the operator's files.
pub(crate) const LOCK_TIMEOUT: Duration = Duration::from_secs(30);
/// The wait for a write to the ledger.
pub(crate) const LEDGER_TIMEOUT: Duration = Duration::from_secs(10);
/// The wait for any lock whose holder is stopped, as by Ctrl-Z.
pub(crate) const STOPPED_HOLDER_TIMEOUT: Duration = Duration::from_secs(2);
/// The records of listings that wait in memory while the ledger is locked. Past it, a listing waits too.
pub(crate) const MAX_DEFERRED_WRITES: usize = 1000;
/// The most that the gap between two calls adds to the age of kept changes, in case the clock has jumped.
pub(crate) const LONGEST_COUNTED_PAUSE: Duration = Duration::from_secs(24 * 3600);

// A fleet, and checking its ledger.
/// The time for each address of the fleet's database to connect, unless the URL sets it, and again to commit a few records.
pub(crate) const FLEET_TIMEOUT: Duration = Duration::from_secs(5);
/// The longest `connect_timeout` that a URL can ask for.
pub(crate) const MAX_FLEET_CONNECT_TIMEOUT: Duration = Duration::from_secs(600);
/// How many of the certificates that a server sends after its own are read.
pub(crate) const MAX_INTERMEDIATES: usize = 8;
/// How long a call that has run waits for its record to reach the fleet.
pub(crate) const FLEET_PATIENCE: Duration = Duration::from_secs(15);
pub(crate) const MAX_FLEET_CONNECTIONS: usize = 4;
pub(crate) const MAX_COUNTED_EVIDENCE: u64 = 1000;
/// Pruning keeps the records of this many of a tool's latest observations, or of as many as a promotion needs.
pub(crate) const KEPT_EVIDENCE: u64 = 100;
pub(crate) const MAX_AUDIT_FINDINGS: usize = 1000;
/// How often an answer to an approval question is bounced back to the client, to reach the host that asked.
pub(crate) const MAX_ANSWER_HOPS: u8 = 8;

// The console.
pub(crate) const MAX_FORM_BYTES: usize = 64 * KIB as usize;
/// One page of a diff.
pub(crate) const MAX_PAGE_FILES: usize = 100;
pub(crate) const MAX_PAGE_LINES: usize = 3000;
pub(crate) const MAX_PAGE_DIFF_BYTES: usize = 256 * KIB as usize;
/// A tool's page draws on this many of its latest calls, or on fewer if they hold this many events.
pub(crate) const MAX_PROFILED_CALLS: usize = 500;
pub(crate) const MAX_PROFILED_EVENTS: usize = 20_000;
/// An incident's page lists this many runs and files, and counts this many calls. Its export has them all.
pub(crate) const MAX_INCIDENT_ROWS: usize = 500;
pub(crate) const MAX_COUNTED_CALLS: u64 = 250_000;
/// The forecasts for one page look at this many paths, and compare this many bytes of files.
pub(crate) const MAX_FORECAST_PATHS: u64 = 20_000;
pub(crate) const MAX_FORECAST_BYTES: u64 = 64 << 20;
/// How many of a browser's forms are remembered. An older one is checked against its seal as a new one is.
pub(crate) const MAX_REMEMBERED_FORMS: usize = 256;
/// A browser does not follow every answer, as after a double click. The news of this many is kept for it.
pub(crate) const MAX_UNTOLD_NEWS: usize = 64;

// Registries and web servers that hold packs.
pub(crate) const MAX_REPOSITORY_CHARS: usize = 255;
pub(crate) const MAX_TAG_CHARS: usize = 128;
pub(crate) const MAX_OCI_MANIFEST_BYTES: u64 = 4 * MIB;
pub(crate) const MAX_TOKEN_REPLY_BYTES: u64 = MIB;
pub(crate) const MAX_TAG_PAGE_BYTES: u64 = 4 * MIB;
pub(crate) const MAX_TAG_PAGES: usize = 100;
/// How much of an error reply's body is read.
pub(crate) const MAX_ERROR_BODY_BYTES: u64 = 64 * KIB;
pub(crate) const MAX_REDIRECTS: usize = 5;
pub(crate) const MAX_RETRIES: u32 = 3;
pub(crate) const FIRST_RETRY_PAUSE: Duration = Duration::from_millis(250);
/// The longest pause before a retry, whatever `Retry-After` asks for.
pub(crate) const MAX_RETRY_PAUSE: Duration = Duration::from_secs(10);
/// The time to look a name up, connect and agree on TLS. A tool's request has it for each address of a host.
pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a transfer may go without a byte moving.
pub(crate) const STALL_TIMEOUT: Duration = Duration::from_secs(30);
/// All the requests for one pack together, with their retries.
pub(crate) const TRANSFER_TIMEOUT: Duration = Duration::from_secs(15 * 60);

// Getting Python packages.
pub(crate) const MAX_WHEEL_BYTES: u64 = 32 * MIB;
pub(crate) const MAX_UNPACKED_WHEEL_BYTES: u64 = 96 * MIB;
pub(crate) const MAX_FILES_IN_PACKAGE: usize = 50_000;
/// The wheels that are downloaded for one pack, with every version that is tried.
pub(crate) const MAX_DOWNLOADS: usize = 500;
/// The time to download one wheel, and again to unpack it, to try it and to compile it.
pub(crate) const WHEEL_TIMEOUT: Duration = Duration::from_secs(10 * 60);
/// How many files the machine keeps of Python interpreters, built and compiled.
pub(crate) const MAX_KEPT_INTERPRETERS: usize = 12;

// Pinned MCP servers.
/// A server's name is kept short, to leave room for the names of its tools.
pub(crate) const MAX_SERVER_NAME_CHARS: usize = 32;
/// All the pages of a listing together. One message may be this much larger than `result_bytes`.
pub(crate) const MAX_LISTING_BYTES: u64 = 8 * MIB;
pub(crate) const MAX_LISTING_PAGES: usize = 1024;
/// How often a server is listed again if it announces a change during the listing.
pub(crate) const MAX_RELISTINGS: usize = 4;
/// The size of a file that holds a value, or all of a server's variables. Linux takes no longer variable.
pub(crate) const MAX_VALUE_BYTES: u64 = 128 << 10;
/// How deep one of a server's `values` may refer to another.
pub(crate) const MAX_VALUE_DEPTH: usize = 2;
pub(crate) const MAX_TEMPLATE_EXPRESSIONS: usize = 32;
/// The reader lists this much for a model, and counts the rest.
pub(crate) const MAX_RESOURCE_LIST_BYTES: usize = 64 << 10;
/// A review shows this many resources and templates. The filter reads them all, and `--json` has them.
pub(crate) const MAX_REVIEWED_RESOURCES: usize = 50;
/// A run remembers at least this many of its latest links.
pub(crate) const MAX_REMEMBERED_LINKS: usize = 50_000;
/// A link that another process was given is looked for in this many of its client's latest calls of that server.
pub(crate) const MAX_CALLS_SEARCHED_FOR_LINKS: usize = 50;
/// How often one call may be answered with `input_required`.
pub(crate) const MAX_INPUT_ROUNDS: usize = 3;
/// The text of one schema, once its references are inlined.
pub(crate) const MAX_INLINED_BYTES: u64 = 256 * KIB;
/// How deep a recursive type is unrolled, if the schema then has no more than so many parts.
pub(crate) const MAX_RECURSION: usize = 4;
pub(crate) const MAX_UNROLLED_NODES: usize = 500;
/// What an unsolicited message counts for beside its text, so that a flood of small ones is bounded too.
pub(crate) const UNASKED_MESSAGE_BYTES: u64 = 512;
/// The pause before a server is started again doubles from the first to the longest.
pub(crate) const FIRST_RESTART_PAUSE: Duration = Duration::from_millis(250);
pub(crate) const MAX_RESTART_PAUSE: Duration = Duration::from_secs(60);
/// A call waits out a restart pause of up to this length, and is refused during a longer one.
pub(crate) const MAX_AWAITED_PAUSE: Duration = Duration::from_secs(1);
/// The least time between two background checks of a server for drift.
pub(crate) const MIN_COMPARISON_PAUSE: Duration = Duration::from_millis(100);
/// The wait for a connection's last output: the end of a server's stderr, a cancellation or a final flush.
pub(crate) const LAST_WORDS_TIMEOUT: Duration = Duration::from_secs(1);
/// How often a server's stream of events is asked for again, a second apart, while that keeps failing.
pub(crate) const MAX_STREAM_RETRIES: usize = 3;
/// The least pause before that, whatever the server asks for.
pub(crate) const MIN_STREAM_PAUSE_MILLIS: u64 = 250;
/// One request to an authorization server. It is below `LOCK_TIMEOUT`, so a wait for another's renewal outlasts that.
pub(crate) const OAUTH_TIMEOUT: Duration = Duration::from_secs(20);
pub(crate) const MAX_OAUTH_REPLY_BYTES: u64 = MIB;
pub(crate) const MAX_SCOPES: usize = 256;
/// The wait for a person to agree in the browser.
pub(crate) const SIGN_IN_TIMEOUT: Duration = Duration::from_secs(10 * 60);
/// A token is renewed this long before it expires, or halfway through a shorter life.
pub(crate) const RENEWAL_MARGIN: Duration = Duration::from_secs(60);
/// After a renewal has failed, a token that is still good is used for so long before the next try.
pub(crate) const RENEWAL_PAUSE: Duration = Duration::from_secs(15);
/// How many of a connection's latest tokens are masked in what its server says.
pub(crate) const MAX_MASKED_TOKENS: usize = 16;
/// How many changes the record of one drift lists.
pub(crate) const MAX_RECORDED_CHANGES: usize = 200;
/// Notes for the operator that nobody has read yet.
pub(crate) const MAX_UNREAD_NOTES: usize = 100;

// Confined programs.
/// What a server has written outside its calls, and goes on seeing while that waits for approval.
pub(crate) const MAX_LEFTOVER_BYTES: u64 = 64 * MIB;
/// What a server does between calls goes on record once it has paused for so long, or has kept busy for so long.
pub(crate) const QUIET_TIME: Duration = Duration::from_millis(500);
pub(crate) const LONGEST_STRETCH: Duration = Duration::from_secs(10);
/// One process's concurrent connections. A further one is closed at once.
pub(crate) const MAX_TUNNELS: usize = 128;
/// The names in all the folders that one process holds open.
pub(crate) const MAX_OPEN_NAMES: u64 = 4_000_000;
/// For npm, uv or git to say how the operator has set it up.
pub(crate) const QUESTION_TIMEOUT: Duration = Duration::from_secs(60);
/// Each step of installing a server's package, and all that the step downloads.
pub(crate) const INSTALL_TIMEOUT: Duration = Duration::from_secs(15 * 60);
pub(crate) const MAX_INSTALL_BYTES: u64 = 8 * GIB;
