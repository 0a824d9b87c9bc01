//! Takes from a process all that a test has no need of.
//!
//! The language gives a script no way to files or the network. This holds even if a script finds a fault in the VM.

use std::collections::BTreeMap;
use std::io;

use argot_vm::TestLimits;
use rustix::process::{self, Resource, Rlimit, Signal};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

use crate::limits::{NICENESS, SPARE_ADDRESS_BYTES, SPARE_TIME};

/// Memory, the socket that is open already, clocks, seeds for hashes, and what threads need.
const ALLOWED: &[libc::c_long] = &[
    libc::SYS_brk,
    libc::SYS_clock_gettime,
    libc::SYS_close,
    libc::SYS_exit,
    libc::SYS_exit_group,
    libc::SYS_futex,
    libc::SYS_getpid,
    libc::SYS_getrandom,
    libc::SYS_gettid,
    libc::SYS_madvise,
    libc::SYS_mmap,
    libc::SYS_mprotect,
    libc::SYS_mremap,
    libc::SYS_munmap,
    libc::SYS_read,
    libc::SYS_recvfrom,
    libc::SYS_restart_syscall,
    libc::SYS_rseq,
    libc::SYS_rt_sigaction,
    libc::SYS_rt_sigprocmask,
    libc::SYS_rt_sigreturn,
    libc::SYS_sched_getaffinity,
    libc::SYS_sched_yield,
    libc::SYS_sendto,
    libc::SYS_set_robust_list,
    libc::SYS_sigaltstack,
    libc::SYS_write,
];

/// The server opens nothing that a child would inherit, but whoever started the server may have.
#[allow(unsafe_code)]
pub fn close_inherited_files() -> io::Result<()> {
    // SAFETY: this is a child's first act, so no value owns any of these descriptors.
    let status = unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// This cannot be undone.
pub fn confine(limits: TestLimits) -> io::Result<()> {
    // If the server has died already, the socket says so before any test runs.
    process::set_parent_process_death_signal(Some(Signal::KILL))?;
    process::nice(NICENESS)?;
    let seconds = (limits.processor_time + SPARE_TIME).as_secs();
    let address_bytes = (limits.memory_bytes as u64).saturating_mul(2).saturating_add(SPARE_ADDRESS_BYTES);
    for (resource, soft, hard) in [
        // The soft limit sends a signal of its own, which tells it from a kill.
        (Resource::Cpu, seconds, seconds + 1),
        (Resource::As, address_bytes, address_bytes),
        (Resource::Core, 0, 0),
    ] {
        let ceiling = process::getrlimit(resource).maximum.unwrap_or(u64::MAX);
        process::setrlimit(resource, Rlimit { current: Some(soft.min(ceiling)), maximum: Some(hard.min(ceiling)) })?;
    }
    seccompiler::apply_filter_all_threads(&filter().map_err(io::Error::other)?).map_err(io::Error::other)
}

fn filter() -> Result<BpfProgram, seccompiler::BackendError> {
    let first_argument =
        |operator, value| SeccompRule::new(vec![SeccompCondition::new(0, SeccompCmpArgLen::Dword, operator, value)?]);
    let mut rules: BTreeMap<_, _> = ALLOWED.iter().map(|call| (*call, Vec::new())).collect();
    // Threads but no processes, and signals only to itself, as an abort sends.
    let thread = libc::CLONE_THREAD as u64;
    rules.insert(libc::SYS_clone, vec![first_argument(SeccompCmpOp::MaskedEq(thread), thread)?]);
    rules.insert(libc::SYS_tgkill, vec![first_argument(SeccompCmpOp::Eq, std::process::id().into())?]);
    // With this error the C library falls back from `clone3`, whose flags a filter cannot see, to `clone`.
    let refusal = SeccompAction::Errno(libc::ENOSYS as u32);
    SeccompFilter::new(rules, refusal, SeccompAction::Allow, std::env::consts::ARCH.try_into()?)?.try_into()
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn a_confined_process_has_threads_but_no_files_network_or_children() {
        let arguments = ["--ignored", "--exact", "confine::tests::in_confinement"];
        let output = Command::new("/proc/self/exe").args(arguments).stdin(Stdio::null()).output().unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success() && report.contains("1 passed"), "{report}");
    }

    #[test]
    #[ignore = "the test above runs this in a process of its own"]
    fn in_confinement() {
        let attempts = || {
            [
                std::fs::File::open("Cargo.toml").is_ok(),
                std::fs::read_dir(".").is_ok(),
                TcpListener::bind("127.0.0.1:0").is_ok(),
                Command::new("true").status().is_ok(),
                process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) }).is_ok(),
                Vec::<u8>::new().try_reserve_exact(3 << 30).is_ok(),
            ]
        };
        assert_eq!(attempts(), [true; 6]);
        confine(TestLimits { memory_bytes: 1 << 20, ..TestLimits::default() }).unwrap();
        assert_eq!(std::thread::spawn(attempts).join().unwrap(), [false; 6]);
    }
}
