//! A name server that knows no name. It exists so that a lookup fails at once, and is on record.

use std::net::UdpSocket;

use super::Door;
use crate::contract::EventKind;
use crate::contract::confinement::plain_host;

const HEADER: usize = 12;
/// The flags of an answer that says that there is no such name.
const NO_SUCH_NAME: [u8; 2] = [0x81, 0x83];

/// Answers a query, if one is waiting.
pub(super) fn answer(socket: &UdpSocket, door: &Door) {
    let mut query = [0; 512];
    let Ok((length @ HEADER.., asker)) = socket.recv_from(&mut query) else { return };
    if let Some(host) = question(&query[HEADER..length]).and_then(|name| plain_host(&name))
        && let Some(stage) = door.enter()
        && let Some(stretch) = &stage.stretch
    {
        let reason = stretch.route.check(&host, None).err();
        let reason = reason.as_deref().unwrap_or("a host that a wildcard grants is reached only through HTTPS_PROXY");
        stretch.scratch.trace().note(EventKind::Denial, &format!("tcp://{host}"), reason);
    }
    query[2..4].copy_from_slice(&NO_SUCH_NAME);
    let _ = socket.send_to(&query[..length], asker);
}

/// The name that a question begins with: labels, each after its length.
fn question(mut rest: &[u8]) -> Option<String> {
    let mut labels = Vec::new();
    while let (length @ 1.., after) = rest.split_first().map(|(length, after)| (usize::from(*length), after))? {
        let label;
        (label, rest) = after.split_at_checked(length)?;
        labels.push(str::from_utf8(label).ok()?);
    }
    Some(labels.join("."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_that_is_cut_short_names_nothing() {
        let whole = b"\x01a\x07example\x00";
        assert_eq!(question(whole).as_deref(), Some("a.example"));
        assert!((0..whole.len()).all(|length| question(&whole[..length]).is_none()));
    }
}
