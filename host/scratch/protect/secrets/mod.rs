//! Finding secrets in a file's bytes, so that they can be masked.
//!
//! In any file that is a private key, a token with a well-known prefix, or a random password in a URL. A masked file
//! cannot be changed, so these rules leave placeholders and source code alone. A settings file is searched more widely.

#[cfg(test)]
mod fuzz;
mod settings;

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use base64::Engine;
use memchr::memmem;
use regex::bytes::Regex;

use super::{Guard, Protection, Rule, Ruling};

/// No secret is longer, with its heading. An RSA key of 16,384 bits takes 13 KB.
pub(in crate::scratch) const LONGEST_SECRET: u64 = 16 << 10;

const PEM: &str = "-----BEGIN ";

/// The prefixes that issuers give their tokens, each with the fewest characters that follow it.
#[rustfmt::skip]
pub(super) const TOKENS: &[(&str, usize)] = &[
    ("ghp_", 36), ("gho_", 36), ("ghu_", 36), ("ghs_", 36), ("ghr_", 36), ("github_pat_", 60),
    ("glpat-", 20), ("gloas-", 20), ("gldt-", 20), ("glrt-", 20),
    ("npm_", 36), ("pypi-", 85), ("rubygems_", 48), ("dckr_pat_", 24), ("dckr_oat_", 32), ("hf_", 34),
    ("xoxb-", 24), ("xoxp-", 24), ("xoxe-", 24), ("xapp-", 24),
    ("sk-", 32), ("gsk_", 40), ("xai-", 40), ("AIza", 35), ("GOCSPX-", 24), ("ya29.", 40),
    ("sk_live_", 24), ("rk_live_", 24), ("whsec_", 32), ("shpat_", 32), ("shpca_", 32), ("shppa_", 32), ("shpss_", 32),
    ("dop_v1_", 64), ("doo_v1_", 64), ("dor_v1_", 64), ("HRKU-", 36), ("nfp_", 36), ("pul-", 40), ("sbp_", 40),
    ("hvs.", 24), ("hvb.", 24), ("dp.pt.", 40), ("dp.st.", 40), ("sb_secret_", 24), ("sntrys_", 40), ("sntryu_", 64),
    ("AGE-SECRET-KEY-", 50),
];

/// The kind of secret that a marker in a file's bytes may introduce.
#[derive(Clone, Copy)]
enum Mark {
    Pem,
    /// A PEM block in base64, as Kubernetes keeps a key.
    EncodedPem,
    Url,
    /// An AWS secret has no prefix of its own, and follows its key's id or its setting's name.
    AwsSecret,
    Token {
        fewest: usize,
    },
}

/// The bytes that are searched for in every file.
static MARKS: LazyLock<Vec<(&str, Mark)>> = LazyLock::new(|| {
    let aws = ["AKIA", "secret_access_key", "SECRET_ACCESS_KEY", "SecretAccessKey", "secretAccessKey"];
    let marks = [(PEM, Mark::Pem), ("LS0tLS1CRUdJTi", Mark::EncodedPem), ("://", Mark::Url)].into_iter();
    let tokens = TOKENS.iter().map(|&(prefix, fewest)| (prefix, Mark::Token { fewest }));
    marks.chain(aws.map(|before| (before, Mark::AwsSecret))).chain(tokens).collect()
});

/// Each mark in a file's bytes, in order. A vector search tells so many marks apart only by their first four bytes, so the
/// few shorter ones are each searched for alone. That halves the time.
fn marks_in(bytes: &[u8]) -> Vec<(Range<usize>, Mark)> {
    struct Searches {
        short: Vec<(memmem::Finder<'static>, Mark)>,
        long: AhoCorasick,
        long_marks: Vec<Mark>,
    }
    static SEARCHES: LazyLock<Searches> = LazyLock::new(|| {
        let (short, long): (Vec<_>, Vec<_>) = MARKS.iter().copied().partition(|(bytes, _)| bytes.len() < 4);
        let (long, long_marks): (Vec<_>, _) = long.into_iter().unzip();
        let long = AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(long).expect("the marks are few");
        Searches {
            short: short.into_iter().map(|(bytes, mark)| (memmem::Finder::new(bytes), mark)).collect(),
            long,
            long_marks,
        }
    });
    let Searches { short, long, long_marks } = &*SEARCHES;
    let mut found = Vec::from_iter(long.find_iter(bytes).map(|at| (at.range(), long_marks[at.pattern()])));
    for (finder, mark) in short {
        found.extend(finder.find_iter(bytes).map(|at| (at..at + finder.needle().len(), *mark)));
    }
    found.sort_by_key(|(at, _)| at.start);
    found
}

/// Part of a file that is masked, and why.
pub(in crate::scratch) type Secret = (Range<usize>, Rule);

impl Ruling {
    /// Whether a file with this ruling is searched for more than any file is.
    pub(in crate::scratch) fn searches_more(&self) -> bool {
        self.masked_by.is_some() || self.guard == Guard::ReadOnly
    }
}

impl Protection {
    /// Whether these bytes hold none of the secrets that any file is searched for.
    pub(in crate::scratch) fn is_plain(&self, bytes: &[u8]) -> bool {
        self.secrets(bytes, &Ruling::default()).is_empty()
    }

    /// The secrets in a file with this ruling, or in part of one.
    pub(in crate::scratch) fn secrets(&self, bytes: &[u8], ruling: &Ruling) -> Vec<Secret> {
        let mut found = Vec::new();
        if ruling.is_allowed {
            return found;
        }
        for (at, mark) in marks_in(bytes) {
            let key = |range| (range, Rule::PrivateKey);
            let token = |range| (range, Rule::Token);
            match mark {
                Mark::Pem | Mark::EncodedPem if !self.guards_private_keys => {}
                Mark::Pem => found.extend(private_key(bytes, at.end).into_iter().map(key)),
                Mark::EncodedPem => found.extend(encoded_private_key(bytes, at.start).map(key)),
                _ if !self.guards_tokens => {}
                // Git notes a URL in its logs as it was typed. Masking costs such a file nothing, as it cannot be
                // changed.
                Mark::Url if ruling.guard == Guard::ReadOnly => {
                    found.extend(url_secrets(bytes, at.end).next().map(token))
                }
                Mark::Url => found.extend(random_url_password(bytes, at.end).map(token)),
                Mark::AwsSecret => found.extend(aws_secret(bytes, at.end).map(token)),
                Mark::Token { fewest } => found.extend(prefixed(bytes, at, fewest).map(token)),
            }
        }
        if let Some(rule) = ruling.masked_by {
            found.extend(settings::in_settings(bytes).map(|range| (range, rule)));
        }
        found
    }
}

/// Whether a file with a key's extension holds no key: it is empty, a zip archive (Keynote), or all public PEM.
pub(in crate::scratch) fn is_public(start: &[u8], is_whole: bool) -> bool {
    const PUBLIC: [&str; 5] = ["CERTIFICATE", "PUBLIC KEY", "X509 CRL", "PARAMETERS", "PKCS7"];
    let is_public_block = |at: usize| PUBLIC.iter().any(|word| has(label(start, at + PEM.len()), word));
    let mut blocks = memmem::find_iter(start, PEM).peekable();
    let is_public_pem = is_whole && blocks.peek().is_some() && blocks.all(is_public_block);
    start.is_empty() || start.starts_with(b"PK\x03\x04") || is_public_pem
}

fn has(bytes: &[u8], word: &str) -> bool {
    memmem::find(bytes, word.as_bytes()).is_some()
}

/// The end of the run of bytes from `from` that satisfy `is_like`, at most [`LONGEST_SECRET`] further on.
fn run_end(bytes: &[u8], from: usize, is_like: impl Fn(u8) -> bool) -> usize {
    from + bytes[from..].iter().take(LONGEST_SECRET as usize).take_while(|byte| is_like(**byte)).count()
}

fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/=".contains(&byte)
}

fn is_in_token(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-".contains(&byte)
}

/// Whether `word` switches between small letters, capitals and digits more often than words and placeholders do.
fn looks_random(word: &[u8]) -> bool {
    let classes = word.iter().filter(|byte| byte.is_ascii_alphanumeric());
    let classes: Vec<_> = classes.map(|byte| (byte.is_ascii_digit(), byte.is_ascii_uppercase())).collect();
    classes.windows(2).filter(|pair| pair[0] != pair[1]).count() * 5 >= word.len()
}

fn is_generated(word: &[u8]) -> bool {
    looks_random(word) && word.iter().filter(|byte| byte.is_ascii_digit()).count() >= 2
}

/// The label of a PEM block, such as `PRIVATE KEY`, which starts at `from`.
fn label(bytes: &[u8], from: usize) -> &[u8] {
    &bytes[from..run_end(bytes, from, |byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b' ')]
}

/// The base64 of a private key whose label starts at `from`, run by run. It may lie in a string, with `\n` for its
/// line ends. A heading with no key after it is source code or prose.
fn private_key(bytes: &[u8], from: usize) -> Vec<Range<usize>> {
    if !has(label(bytes, from), "PRIVATE KEY") {
        return Vec::new();
    }
    let start = run_end(bytes, from + label(bytes, from).len(), |byte| byte == b'-');
    let rest = &bytes[start..bytes.len().min(start + LONGEST_SECRET as usize)];
    let is_in_body = |byte: u8| is_base64(byte) || byte.is_ascii_whitespace() || byte == b'\\';
    let end =
        memmem::find(rest, b"-----END").map_or_else(|| run_end(bytes, start, is_in_body), |length| start + length);

    let (mut runs, mut at) = (Vec::new(), start);
    while at < end {
        let run = at..run_end(bytes, at, is_base64).min(end);
        at = if bytes[at] == b'\\' && bytes.get(at + 1) != Some(&b'\\') { at + 2 } else { run.end.max(at + 1) };
        runs.extend((!run.is_empty()).then_some(run));
    }
    let opens_a_line = |run: &Range<usize>| {
        let gap = &bytes[start..run.start];
        (has(gap, "\n") || has(gap, "\\n")) && gap.iter().all(|byte| b" \t\r\n\\rn".contains(byte))
    };
    let is_placeholder = |run: &Range<usize>| {
        bytes[run.end..].starts_with(b"...") || bytes[run.clone()].iter().all(|byte| *byte == bytes[run.start])
    };
    // Encrypted keys have a few lines of headers first, and keys in source code have quotes between their lines.
    let is_body = |run: &Range<usize>| {
        let word = &bytes[run.clone()];
        let is_like_a_key = looks_random(word) || (bytes[run.start - 1] == b'\n' && has_both_cases(word));
        (run.len() >= 40 && is_like_a_key) || (run.len() >= 8 && opens_a_line(run) && !is_placeholder(run))
    };
    let first = runs.iter().take_while(|run| run.start - start < 400).position(is_body);
    runs.split_off(first.unwrap_or(runs.len()))
}

fn encoded_private_key(bytes: &[u8], from: usize) -> Option<Range<usize>> {
    let end = run_end(bytes, from, is_base64);
    let heading = base64::engine::general_purpose::STANDARD.decode(bytes[from..end].get(..64)?).ok()?;
    has(&heading, "PRIVATE KEY").then_some(from..end)
}

fn prefixed(bytes: &[u8], prefix: Range<usize>, fewest: usize) -> Option<Range<usize>> {
    let issuer = Some(&bytes[prefix.clone()]).filter(|_| ends_a_word(&bytes[..prefix.start]))?;
    let is_in_body = |byte| match issuer {
        b"whsec_" | b"sntrys_" => is_in_token(byte) || is_base64(byte),
        b"dp.st." | b"ya29." => is_in_token(byte) || byte == b'.',
        _ => is_in_token(byte),
    };
    let end = run_end(bytes, prefix.end, is_in_body);
    let body = Some(&bytes[prefix.end..end]).filter(|body| body.len() >= fewest)?;
    let is_token = match issuer {
        // Slack's tokens begin with several long numbers.
        [b'x', b'o', b'x', ..] | b"xapp-" => {
            looks_random(body) || body.split(|byte| *byte == b'-').any(|part| part.len() >= 24 && looks_random(part))
        }
        // After a dot, a long name in camel case is a field or a method.
        b"hvs." | b"hvb." => looks_random(body) && (body.len() == fewest || body.iter().any(u8::is_ascii_digit)),
        _ => looks_random(body),
    };
    // Some tokens go on after a dot.
    is_token.then(|| prefix.end..run_end(bytes, end, |byte| is_in_body(byte) || byte == b'.'))
}

/// Whether a new word can begin after these bytes: after a sign, an escape, a colour code or the `:-` of a shell's
/// default.
fn ends_a_word(before: &[u8]) -> bool {
    match before {
        [.., b'\\', b'n' | b'r' | b't'] | [.., b':', b'-'] => true,
        [.., b'%', high, low] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => true,
        [code @ .., b'm'] => code.iter().rev().take(20).find(|byte| !matches!(byte, b'0'..=b'9' | b';')) == Some(&b'['),
        _ => before.last().is_none_or(|byte| !is_in_token(*byte)),
    }
}

/// The first word within a few lines after `from` that has the shape of an AWS secret.
fn aws_secret(bytes: &[u8], from: usize) -> Option<Range<usize>> {
    let mut near =
        words(bytes, from, |byte| is_base64(byte) && byte != b'=').take_while(|word| word.start < from + 200);
    near.find(|word| is_like_aws_secret(&bytes[word.clone()]))
}

fn is_like_aws_secret(word: &[u8]) -> bool {
    word.len() == 40 && has_both_cases(word) && looks_random(word) && !has(word, "EXAMPLE")
}

fn has_both_cases(word: &[u8]) -> bool {
    word.iter().any(u8::is_ascii_lowercase) && word.iter().any(u8::is_ascii_uppercase)
}

/// Each run of bytes that satisfy `is_like`, from `from` on.
fn words(bytes: &[u8], from: usize, is_like: fn(u8) -> bool) -> impl Iterator<Item = Range<usize>> {
    bytes[from..].split(move |byte| !is_like(*byte)).scan(from, |next, word| {
        let start = std::mem::replace(next, *next + word.len() + 1);
        Some(start..start + word.len())
    })
}

/// A URL's password or, after `http`, the token that may stand alone in a user's place. `from` is just after `://`.
/// A password may hold an `@`, and so may what follows the host. So this gives each reading, the longest first.
fn url_secrets(bytes: &[u8], from: usize) -> impl Iterator<Item = Range<usize>> {
    let is_http = bytes[..from].ends_with(b"http://") || bytes[..from].ends_with(b"https://");
    // These end a host, a string or a table's cell, or begin a template's field.
    let ends = |byte: u8| b"/\"'`<>,|{}\\".contains(&byte) || (is_http && byte == b'?');
    let authority = &bytes[from..run_end(bytes, from, |byte| byte.is_ascii_graphic() && !ends(byte))];
    let secret = move |end: usize| match memchr::memchr(b':', &authority[..end]) {
        Some(colon) if !matches!(&authority[colon..end], b":" | b":x-oauth-basic") => {
            Some(from + colon + 1..from + end)
        }
        _ => is_http.then_some(from..from + end),
    };
    memchr::memrchr_iter(b'@', authority)
        .take(4)
        .filter_map(secret)
        .filter(|secret| !is_stand_in(&bytes[secret.clone()]))
}

/// A generated password in a URL. A user name alone is not masked, since Sentry's public keys stand there.
fn random_url_password(bytes: &[u8], from: usize) -> Option<Range<usize>> {
    let has_colon = |secret: &Range<usize>| bytes[from..secret.end].contains(&b':');
    url_secrets(bytes, from)
        .find(|secret| has_colon(secret) && secret.len() >= 16 && is_generated(&bytes[secret.clone()]))
}

/// Whether a value only says where its secret is to come from, or is no secret at all.
fn is_stand_in(value: &[u8]) -> bool {
    static STAND_IN: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?-u)^\s*(?:(?i:bearer|basic) )?(?:|true|false|null|[\[{]|[|>][-+]?(?: +#.*)?|\$[A-Z_][A-Z0-9_]*|%\w+%|\$\{[\w:. -]+\}|\$\(.*\)|\{env:\w+\}),?\s*$";
        Regex::new(pattern).expect("the pattern is valid")
    });
    STAND_IN.is_match(value)
}
