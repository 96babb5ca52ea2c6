//! The system calls that would reach past the namespaces, or past the cap on memory. Each fails as it does on a kernel
//! that lacks it, which programs allow for.

use std::collections::BTreeMap;

use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

const ABSENT: [libc::c_long; 14] = [
    // These could take over the sandbox's first process, whose end is what ends all the others.
    libc::SYS_ptrace,
    libc::SYS_process_vm_writev,
    libc::SYS_pidfd_getfd,
    // The user's keyrings and the kernel's log belong to no namespace.
    libc::SYS_add_key,
    libc::SYS_keyctl,
    libc::SYS_request_key,
    libc::SYS_syslog,
    // These hold memory that no process is seen to have.
    libc::SYS_memfd_create,
    libc::SYS_memfd_secret,
    libc::SYS_shmget,
    // A ring makes system calls that no filter sees. The rest are common ways into the kernel's own faults.
    libc::SYS_io_uring_setup,
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_userfaultfd,
];

/// The families of sockets that a network namespace confines. `AF_VSOCK`, for one, leads to the hypervisor.
const FAMILIES: [libc::c_int; 4] = [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];

/// On x86-64, each call has a second number, with this bit set.
const X32: libc::c_long = 0x4000_0000;

/// The filter, as bubblewrap reads it. It kills a program of another architecture.
pub(super) fn filter() -> Result<Vec<u8>, BackendError> {
    let is_not = |family| SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Ne, family as u64);
    let other_family = SeccompRule::new(FAMILIES.into_iter().map(is_not).collect::<Result<_, _>>()?)?;
    let mut rules = BTreeMap::from_iter(ABSENT.map(|call| (call, Vec::new())));
    rules.insert(libc::SYS_socket, vec![other_family]);
    if cfg!(target_arch = "x86_64") {
        rules.extend(rules.clone().into_iter().map(|(call, conditions)| (call | X32, conditions)));
    }
    let absent = SeccompAction::Errno(libc::ENOSYS as u32);
    let program: BpfProgram =
        SeccompFilter::new(rules, SeccompAction::Allow, absent, std::env::consts::ARCH.try_into()?)?.try_into()?;
    let bytes =
        |it: &seccompiler::sock_filter| [&it.code.to_ne_bytes()[..], &[it.jt, it.jf], &it.k.to_ne_bytes()].concat();
    Ok(program.iter().flat_map(bytes).collect())
}
