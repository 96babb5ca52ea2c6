//! The namespaces around bubblewrap's own, which hold what the host serves: a FUSE mount, and listening sockets.
//!
//! Bubblewrap can make neither, and `fusermount` is setuid and would leave a mount behind after a crash. So the child
//! makes both before it becomes bubblewrap, and sends their descriptors to the host. Only its own namespace has the
//! mount, which goes when its last process does.

#![expect(unsafe_code, reason = "the kernel lets only a process with one thread make a user namespace")]

use std::ffi::{CStr, CString};
use std::io::{self, IoSlice, IoSliceMut, PipeReader};
use std::mem::MaybeUninit;
use std::net::SocketAddrV4;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::Child;

use rustix::fs::{Mode, OFlags, open};
use rustix::io::{DupFlags, Errno, FdFlags, dup3, fcntl_setfd};
use rustix::mount::{MountFlags, mount};
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketFlags, SocketType,
};
use rustix::process::{self, Pid, Resource, Rlimit, Signal};
use rustix::thread::{UnshareFlags, unshare_unsafe};

use super::bubblewrap::Bubblewrap;
use super::network::{NAME_SERVER, Ports};
use crate::confine::{Plan, unavailable};
use crate::contract::{Limit, Result};

pub(super) const IN_A_CONTAINER: &str = "Docker needs `--device /dev/fuse`, and `--security-opt` with each of \
    `seccomp=unconfined`, `apparmor=unconfined` and `systempaths=unconfined`";

/// What the child tells the host: a descriptor, or which of its steps has failed.
const DESCRIPTOR: u8 = 0;
const NO_NAMESPACE: u8 = 1;
const NO_DEVICE: u8 = 2;
const NO_MOUNT: u8 = 3;

/// The host's ends of what is in the namespaces.
pub(super) struct Inside {
    pub(super) device: OwnedFd,
    /// The name server's socket, and then one for each of [`Ports::listeners`].
    pub(super) sockets: Vec<OwnedFd>,
    pub(super) info: PipeReader,
}

/// All that the child needs, made beforehand: between `fork` and `exec` it must not allocate.
struct Setup {
    to_host: OwnedFd,
    host: Pid,
    user_map: String,
    group_map: String,
    /// Holds the number that `mount_options` gives the device.
    device: OwnedFd,
    mount_point: CString,
    mount_options: CString,
    listeners: Vec<SocketAddrV4>,
    most_tasks: u64,
    inherited: Vec<OwnedFd>,
}

/// Starts bubblewrap. It is killed when the calling thread ends.
pub(super) fn spawn(bubblewrap: Bubblewrap, plan: &Plan, ports: &Ports) -> Result<(Child, Inside)> {
    let Bubblewrap { mut command, inherited, info } = bubblewrap;
    let (from_child, mut setup) = Setup::new(plan, ports, inherited).map_err(unavailable)?;
    // SAFETY: `enter` makes system calls alone, on what `Setup::new` has made. It allocates nothing and takes no lock.
    let spawned = unsafe { command.pre_exec(move || Ok(setup.enter()?)) }.spawn();
    let (words, descriptors): (Vec<u8>, Vec<_>) = std::iter::from_fn(|| receive(&from_child)).unzip();
    let child = spawned.map_err(|error| {
        unavailable(match words.last() {
            Some(&NO_NAMESPACE) => format!(
                "it allows this user no user namespace ({error}). `sysctl user.max_user_namespaces` must be above 0. On \
                 Ubuntu, give toolpen an AppArmor profile with `userns`, or set \
                 `kernel.apparmor_restrict_unprivileged_userns` to 0. {IN_A_CONTAINER}"
            ),
            Some(&NO_DEVICE) => format!(
                "FUSE's device /dev/fuse cannot be opened ({error}). Install the package `fuse3`, which lets every user \
                 open it. {IN_A_CONTAINER}"
            ),
            Some(&NO_MOUNT) => format!("FUSE cannot be mounted in a user namespace ({error}). {IN_A_CONTAINER}"),
            _ => format!("bubblewrap cannot be started ({error})"),
        })
    })?;
    let mut descriptors = descriptors.into_iter().flatten();
    let device = descriptors.next().ok_or_else(|| unavailable("toolpen has too many files open"))?;
    Ok((child, Inside { device, sockets: descriptors.collect(), info }))
}

impl Setup {
    fn new(plan: &Plan, ports: &Ports, inherited: Vec<OwnedFd>) -> io::Result<(OwnedFd, Self)> {
        let (from_child, to_host) =
            net::socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?;
        let (user, group, device) = (process::geteuid().as_raw(), process::getegid().as_raw(), to_host.try_clone()?);
        let options = format!("fd={},rootmode=40000,user_id={user},group_id={group}", device.as_raw_fd());
        let setup = Self {
            to_host,
            host: process::getpid(),
            user_map: format!("{user} {user} 1"),
            group_map: format!("{group} {group} 1"),
            device,
            mount_point: CString::new(plan.mount_point.as_os_str().as_bytes())?,
            mount_options: CString::new(options)?,
            listeners: ports.listeners().collect(),
            // The watcher names the limit when it ends the process. This one bounds how far past it that gets.
            most_tasks: 2 * plan.limits.get(Limit::Processes),
            inherited,
        };
        Ok((from_child, setup))
    }

    fn enter(&mut self) -> Result<(), Errno> {
        // A session of its own has no terminal, and is one group to kill.
        process::setsid()?;
        self.unshare().or_else(|error| self.fail(NO_NAMESPACE, error))?;
        process::set_parent_process_death_signal(Some(Signal::KILL))?;
        if process::getppid() != Some(self.host) {
            return Err(Errno::SRCH);
        }
        self.open_device().or_else(|error| self.fail(NO_DEVICE, error))?;
        let flags = MountFlags::NOSUID | MountFlags::NODEV;
        mount(c"toolpen", &*self.mount_point, c"fuse", flags, &*self.mount_options)
            .or_else(|error| self.fail(NO_MOUNT, error))?;
        self.send(DESCRIPTOR, Some(self.device.as_fd()))?;
        self.listen()?;
        if process::geteuid().is_root() {
            freeze_devices()?;
        }
        self.restrict()
    }

    fn unshare(&self) -> Result<(), Errno> {
        // SAFETY: the flags leave the table of descriptors as it is, and this process has one thread.
        unsafe { unshare_unsafe(UnshareFlags::NEWUSER | UnshareFlags::NEWNS | UnshareFlags::NEWNET) }?;
        write(c"/proc/self/setgroups", "deny")?;
        write(c"/proc/self/uid_map", &self.user_map)?;
        write(c"/proc/self/gid_map", &self.group_map)
    }

    /// The kernel takes only a device that was opened in the namespace of the mount.
    fn open_device(&mut self) -> Result<(), Errno> {
        dup3(open(c"/dev/fuse", OFlags::RDWR | OFlags::CLOEXEC, Mode::empty())?, &mut self.device, DupFlags::CLOEXEC)
    }

    fn listen(&self) -> Result<(), Errno> {
        let socket = |kind| net::socket_with(AddressFamily::INET, kind, SocketFlags::CLOEXEC, None);
        let names = socket(SocketType::DGRAM)?;
        bring_up_loopback(&names)?;
        net::bind(&names, &NAME_SERVER)?;
        self.send(DESCRIPTOR, Some(names.as_fd()))?;
        self.listeners.iter().try_for_each(|address| {
            let listener = socket(SocketType::STREAM)?;
            net::bind(&listener, address).and_then(|()| net::listen(&listener, 128))?;
            self.send(DESCRIPTOR, Some(listener.as_fd()))
        })
    }

    fn restrict(&self) -> Result<(), Errno> {
        let cap = |resource, most: u64| {
            let most = Some(process::getrlimit(resource).maximum.map_or(most, |allowed| allowed.min(most)));
            process::setrlimit(resource, Rlimit { current: most, maximum: most })
        };
        cap(Resource::Nproc, self.most_tasks).and_then(|()| cap(Resource::Core, 0))?;
        process::umask(Mode::from_raw_mode(0o022));
        write(c"/proc/self/oom_score_adj", "1000")?;
        // Whoever started toolpen may have left it a descriptor of any file.
        // SAFETY: this only sets a flag on descriptors.
        if unsafe { libc::syscall(libc::SYS_close_range, 3, libc::c_uint::MAX, libc::CLOSE_RANGE_CLOEXEC) } != 0 {
            return Err(last_error());
        }
        self.inherited.iter().try_for_each(|descriptor| fcntl_setfd(descriptor, FdFlags::empty()))
    }

    fn fail(&self, step: u8, error: Errno) -> Result<(), Errno> {
        self.send(step, None).and(Err(error))
    }

    fn send(&self, word: u8, descriptor: Option<BorrowedFd>) -> Result<(), Errno> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(descriptor.as_slice()));
        net::sendmsg(&self.to_host, &[IoSlice::new(&[word])], &mut control, SendFlags::DONTWAIT).map(drop)
    }
}

/// The child's next word, and any descriptor that came with it. All are sent by the time that `spawn` returns.
fn receive(from_child: &OwnedFd) -> Option<(u8, Option<OwnedFd>)> {
    let (mut word, mut space) = ([0], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))]);
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let flags = RecvFlags::DONTWAIT | RecvFlags::CMSG_CLOEXEC;
    net::recvmsg(from_child, &mut [IoSliceMut::new(&mut word)], &mut control, flags).ok().filter(|it| it.bytes > 0)?;
    let first = |message| if let RecvAncillaryMessage::ScmRights(mut all) = message { all.next() } else { None };
    Some((word[0], control.drain().find_map(first)))
}

fn write(path: &CStr, text: &str) -> Result<(), Errno> {
    rustix::io::write(open(path, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?, text.as_bytes()).map(drop)
}

/// The sandbox gets the machine's own `/dev/null` and the like, whose modes root could change with no capability.
fn freeze_devices() -> Result<(), Errno> {
    let change = libc::mount_attr { attr_set: libc::MOUNT_ATTR_RDONLY, attr_clr: 0, propagation: 0, userns_fd: 0 };
    // SAFETY: the path ends in a NUL, and the size is that of the structure.
    let status = unsafe {
        libc::syscall(libc::SYS_mount_setattr, libc::AT_FDCWD, c"/dev".as_ptr(), 0, &change, size_of_val(&change))
    };
    if status == 0 { Ok(()) } else { Err(last_error()) }
}

fn bring_up_loopback(socket: &OwnedFd) -> Result<(), Errno> {
    // SAFETY: all zeros is a valid `ifreq`.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&b"lo".map(|byte| byte as libc::c_char));
    request.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
    // SAFETY: the socket is open, and this command reads one `ifreq`.
    let status = unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) };
    if status == 0 { Ok(()) } else { Err(last_error()) }
}

fn last_error() -> Errno {
    Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::INVAL)
}
