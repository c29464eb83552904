//! The system calls that would reach past the namespaces. Each fails with `EPERM`.

use std::collections::BTreeMap;

use anyhow::Result;
use seccompiler::SeccompCmpOp::{self, Eq, MaskedEq, Ne};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCondition, SeccompFilter, SeccompRule,
};

use super::sockets::UnixSockets;

/// x86-64 also takes each call under a second number, with this bit set.
const X32: i64 = 0x4000_0000;
const X32_IOCTL: i64 = X32 | 514;
/// The bits of a socket's type that are not flags.
const SOCKET_TYPE: u64 = 0xf;

pub(super) fn apply(unix_sockets: UnixSockets) -> Result<()> {
    // Other families, such as vsock, ignore a network namespace.
    let mut families = vec![libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];
    let mut pairs = vec![rule(0, Ne, &[libc::AF_UNIX])?];
    if unix_sockets == UnixSockets::Any {
        families.push(libc::AF_UNIX);
    } else {
        // One of a pair of datagram sockets can still send to any path.
        for kind in [libc::SOCK_DGRAM, libc::SOCK_RAW] {
            pairs.push(rule(1, MaskedEq(SOCKET_TYPE), &[kind])?);
        }
    }
    // Both can inject keystrokes into the caller's terminal.
    let injection = vec![
        rule(1, Eq, &[libc::TIOCSTI as i32])?,
        rule(1, Eq, &[libc::TIOCLINUX as i32])?,
    ];
    let mut refused = BTreeMap::from([
        (libc::SYS_socket, vec![rule(0, Ne, &families)?]),
        (libc::SYS_socketpair, pairs),
        (libc::SYS_ioctl, injection.clone()),
        // Makes sockets without the calls above.
        (libc::SYS_io_uring_setup, vec![]),
        // The caller's keyring is inherited, and asking for a key can make the host look up a name.
        (libc::SYS_add_key, vec![]),
        (libc::SYS_keyctl, vec![]),
        (libc::SYS_request_key, vec![]),
    ]);
    if cfg!(target_arch = "x86_64") {
        let native = refused.clone().into_iter();
        refused.extend(native.map(|(call, rules)| (call | X32, rules)));
        refused.insert(X32_IOCTL, injection);
    }
    let filter = SeccompFilter::new(
        refused,
        SeccompAction::Allow,
        SeccompAction::Errno(libc::EPERM as u32),
        std::env::consts::ARCH.try_into()?,
    )?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}

/// Matches when the comparison holds for every value. The kernel reads only an argument's low half.
fn rule(argument: u8, comparison: SeccompCmpOp, values: &[i32]) -> Result<SeccompRule> {
    let conditions = values.iter().map(|value| {
        let length = SeccompCmpArgLen::Dword;
        SeccompCondition::new(argument, length, comparison.clone(), *value as u64)
    });
    Ok(SeccompRule::new(conditions.collect::<Result<_, _>>()?)?)
}
