//! The HTTP proxy in the sandbox. It reads one request's head for its host, and all after that is a tunnel.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use url::{Host, Position, Url};

use super::Door;
use super::tunnel::{Refusal, Tunnel};
use crate::contract::Limits;
use crate::contract::confinement::plain_host;
use crate::contract::limits::{CONNECT_TIMEOUT, MAX_HEADER_BYTES};

struct Request {
    host: Host,
    port: u16,
    /// For a plain HTTP request, its head as the host is to get it. None for `CONNECT`.
    head: Option<Vec<u8>>,
}

pub(super) fn serve(client: Arc<TcpStream>, door: &Door, limits: &Limits) -> io::Result<()> {
    let reply = |status: &str, text: &str| {
        write!(&*client, "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{text}", text.len())
    };
    let Some(Request { host, port, head }) = parse(&read_head(&client)?) else {
        return reply("400 Bad Request", "toolpen's proxy takes CONNECT, and requests for http:// URLs");
    };
    match Tunnel::open(client.clone(), &host, port, door, limits) {
        Ok(tunnel) if head.is_some() => tunnel.carry(&head.unwrap_or_default()),
        Ok(tunnel) => (&*client).write_all(b"HTTP/1.1 200 OK\r\n\r\n").and_then(|()| tunnel.carry(&[])),
        Err(Refusal::Denied(reason)) => reply("403 Forbidden", &format!("toolpen denied {host}:{port}: {reason}")),
        Err(Refusal::Failed(error)) => reply("502 Bad Gateway", &format!("{host}:{port} cannot be reached: {error}")),
    }
}

/// Reads up to the empty line, and no byte past it.
pub(super) fn read_head(mut stream: &TcpStream) -> io::Result<Vec<u8>> {
    let (mut head, mut byte) = (Vec::new(), [0]);
    stream.set_read_timeout(Some(CONNECT_TIMEOUT))?;
    while !head.ends_with(b"\r\n\r\n") && head.len() < MAX_HEADER_BYTES {
        stream.read_exact(&mut byte)?;
        head.extend(byte);
    }
    stream.set_read_timeout(None).map(|()| head)
}

fn parse(head: &[u8]) -> Option<Request> {
    let mut headers = [httparse::EMPTY_HEADER; 128];
    let mut request = httparse::Request::new(&mut headers);
    request.parse(head).ok().filter(httparse::Status::is_complete)?;
    let (method, target) = (request.method?, request.path?);
    if method == "CONNECT" {
        let (host, port) = target.rsplit_once(':')?;
        return Some(Request { host: plain_host(host)?, port: port.parse().ok()?, head: None });
    }
    let url = Url::parse(target).ok().filter(|url| url.scheme() == "http")?;
    // The client's next request on this connection might be for another host, so there is to be none.
    let mut head = format!("{method} {} HTTP/1.1\r\nConnection: close\r\n", &url[Position::BeforePath..]).into_bytes();
    let is_for_proxy = |name: &str| name == "connection" || name.starts_with("proxy-");
    for header in request.headers.iter().filter(|header| !is_for_proxy(&header.name.to_ascii_lowercase())) {
        head.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
    }
    head.extend(b"\r\n");
    Some(Request { host: plain_host(url.host_str()?)?, port: url.port_or_known_default()?, head: Some(head) })
}
