//! The timer that interrupts a sampled thread.
//!
//! It counts the thread's own processor time, so it never breaks into a wait for a file or a socket. The kernel looks at
//! such a timer once in each of its ticks, which sets the rate. Each sample is therefore weighed by the clock.

use std::cell::Cell;
use std::time::Duration;
use std::{io, ptr};

use crate::embed::read_clock;
use crate::runtime::Runtime;

thread_local! {
    static SAMPLED: Cell<*const Runtime> = const { Cell::new(ptr::null()) };
}

/// Samples a VM until it is dropped.
pub struct Timer {
    _running: system::Running,
}

impl Timer {
    /// The timer must be kept in the runtime, and dropped before the rest of that.
    pub fn start(runtime: &Runtime) -> io::Result<Timer> {
        if !SAMPLED.get().is_null() {
            return Err(io::Error::other("this thread is sampling another VM"));
        }
        let timer = Timer { _running: system::Running::start()? };
        SAMPLED.set(runtime);
        Ok(timer)
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        SAMPLED.set(ptr::null());
    }
}

/// The processor time that this thread has used.
pub fn thread_time() -> Duration {
    read_clock(libc::CLOCK_THREAD_CPUTIME_ID)
}

#[cfg(target_os = "linux")]
mod system {
    use std::{io, mem, ptr};

    use crate::limits::SAMPLE_PERIOD;
    use crate::sampler::walk::Registers;

    pub struct Running(libc::timer_t);

    impl Running {
        pub fn start() -> io::Result<Running> {
            let check = |status| if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) };
            let period = libc::timespec { tv_sec: 0, tv_nsec: SAMPLE_PERIOD.as_nanos() as _ };
            // SAFETY: zeros are valid for these structures, and the calls read and write nothing else. The handler
            // stays for good, so a late signal cannot end the process.
            unsafe {
                let (mut action, mut event): (libc::sigaction, libc::sigevent) = mem::zeroed();
                action.sa_sigaction = handle as *const () as usize;
                action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
                check(libc::sigaction(libc::SIGPROF, &action, ptr::null_mut()))?;
                (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, libc::SIGPROF);
                event.sigev_notify_thread_id = libc::gettid();
                let mut id = mem::zeroed();
                check(libc::timer_create(libc::CLOCK_THREAD_CPUTIME_ID, &mut event, &mut id))?;
                let (running, times) = (Running(id), libc::itimerspec { it_interval: period, it_value: period });
                check(libc::timer_settime(id, 0, &times, ptr::null_mut())).map(|()| running)
            }
        }
    }

    impl Drop for Running {
        fn drop(&mut self) {
            // SAFETY: the timer is ours.
            unsafe { libc::timer_delete(self.0) };
        }
    }

    extern "C" fn handle(_signal: i32, _info: &libc::siginfo_t, context: &libc::ucontext_t) {
        // SAFETY: a runtime's timer clears this before the runtime goes.
        if let Some(runtime) = unsafe { super::SAMPLED.get().as_ref() } {
            crate::sampler::sample(runtime, registers(context));
        }
    }

    #[cfg(target_arch = "x86_64")]
    fn registers(context: &libc::ucontext_t) -> Registers {
        let [instruction, stack, frame] =
            [libc::REG_RIP, libc::REG_RSP, libc::REG_RBP].map(|it| context.uc_mcontext.gregs[it as usize] as usize);
        Registers { instruction, stack, frame }
    }

    /// There is no machine code to find.
    #[cfg(not(target_arch = "x86_64"))]
    fn registers(_context: &libc::ucontext_t) -> Registers {
        Registers::default()
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    pub struct Running;

    impl Running {
        pub fn start() -> std::io::Result<Running> {
            Err(std::io::Error::other("sampling needs Linux, which has timers for single threads"))
        }
    }
}
