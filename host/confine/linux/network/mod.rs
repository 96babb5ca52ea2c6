//! The sandbox's network, which has nothing but loopback. The host listens there, and makes each connection itself.
//!
//! A program that heeds `HTTPS_PROXY` asks the `proxy`. Any other looks its host up: a granted name is in `/etc/hosts`,
//! at an address where the host listens for it alone, and the name server in `names` records every other as a denial.
//! Both ways end in a `tunnel`.

mod names;
mod proxy;
mod tunnel;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::{Ipv4Addr, SocketAddrV4, TcpListener, TcpStream, UdpSocket};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::thread::Builder;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use url::Host;

use self::tunnel::Tunnel;
use super::Door;
use crate::contract::Limits;
use crate::contract::confinement::HostGrant;
use crate::contract::limits::MAX_TUNNELS;

pub(super) const NAME_SERVER: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::new(127, 0, 2, 53), 53);
const PROXY: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::new(127, 0, 2, 1), 3128);
const PROXY_URL: &str = "http://127.0.2.1:3128";
/// The address before that of the first granted name.
const NAMES: Ipv4Addr = Ipv4Addr::new(127, 0, 3, 0);
/// How often the listener looks whether its process has gone.
const WATCH: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };

/// Where in the sandbox each granted host is reached directly. A wildcard or a remote address needs the proxy.
#[derive(Clone)]
pub(super) struct Ports(BTreeMap<SocketAddrV4, Host>);

impl Ports {
    pub(super) fn of(grants: &BTreeSet<HostGrant>) -> Self {
        let (mut ports, mut names) = (BTreeMap::new(), BTreeMap::new());
        for (grant, host) in grants.iter().filter_map(|grant| Some((grant, grant.exact_host()?))) {
            let next = Ipv4Addr::from_bits(NAMES.to_bits() + 1 + names.len() as u32);
            let address = match &host {
                Host::Domain(name) if name == "localhost" => Ipv4Addr::LOCALHOST,
                Host::Domain(name) => *names.entry(name.clone()).or_insert(next),
                Host::Ipv4(address) if address.is_loopback() => *address,
                Host::Ipv4(_) | Host::Ipv6(_) => continue,
            };
            ports.extend(grant.ports().iter().map(|port| (SocketAddrV4::new(address, *port), host.clone())));
        }
        ports.remove(&PROXY);
        Self(ports)
    }

    /// The proxy's address, and then the others.
    pub(super) fn listeners(&self) -> impl Iterator<Item = SocketAddrV4> {
        [PROXY].into_iter().chain(self.0.keys().copied())
    }

    pub(super) fn variables<'a>() -> impl Iterator<Item = (&'a str, &'a str)> {
        let proxies = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"].map(|name| (name, PROXY_URL));
        proxies.into_iter().chain([("NODE_USE_ENV_PROXY", "1")])
    }

    /// The files by which the C library looks a name up.
    pub(super) fn files(&self) -> [(&'static str, String); 3] {
        let names = self.0.iter().filter(|(_, host)| matches!(host, Host::Domain(_)));
        let lines: BTreeSet<String> = names.map(|(address, name)| format!("{} {name}\n", address.ip())).collect();
        [
            ("/etc/hosts", format!("127.0.0.1 localhost toolpen\n{}", String::from_iter(lines))),
            ("/etc/resolv.conf", format!("nameserver {}\n", NAME_SERVER.ip())),
            ("/etc/nsswitch.conf", "hosts: files dns\n".to_owned()),
        ]
    }
}

/// Serves a process's sockets until it is cut off.
pub(super) fn serve(sockets: Vec<OwnedFd>, ports: Ports, limits: Limits, door: &Door) -> io::Result<()> {
    let (mut sockets, door) = (sockets.into_iter(), door.clone());
    let names = UdpSocket::from(sockets.next().ok_or(io::ErrorKind::NotFound)?);
    let listeners: Vec<(TcpListener, SocketAddrV4)> = sockets.map(TcpListener::from).zip(ports.listeners()).collect();
    names.set_nonblocking(true)?;
    listeners.iter().try_for_each(|(listener, _)| listener.set_nonblocking(true))?;
    let listen = move || {
        // Each open connection holds a clone.
        let open = Arc::new(());
        while door.look().is_some() {
            let waiting = listeners.iter().map(|(listener, _)| PollFd::new(listener, PollFlags::IN));
            let _ = poll(&mut Vec::from_iter(waiting.chain([PollFd::new(&names, PollFlags::IN)])), Some(&WATCH));
            names::answer(&names, &door);
            for (listener, address) in &listeners {
                let Ok((client, _)) = listener.accept() else { continue };
                let (host, port) = (ports.0.get(address).cloned(), address.port());
                let (door, counted) = (door.clone(), open.clone());
                if Arc::strong_count(&counted) <= MAX_TUNNELS + 1 {
                    let carry = move || (carry(client, host.map(|host| (host, port)), &door, &limits), counted);
                    let _ = Builder::new().name("tunnel".into()).spawn(move || drop(carry()));
                }
            }
        }
    };
    Builder::new().name("network".into()).spawn(listen).map(drop)
}

/// Carries one connection, to the host that its port stands for, or else to the one that it asks the proxy for.
fn carry(client: TcpStream, to: Option<(Host, u16)>, door: &Door, limits: &Limits) -> io::Result<()> {
    let client = Arc::new(client);
    match to {
        Some((host, port)) => Tunnel::open(client, &host, port, door, limits).map_or(Ok(()), |open| open.carry(&[])),
        None => proxy::serve(client, door, limits),
    }
}
