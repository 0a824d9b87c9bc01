//! The limits of the sandbox. Those of one test are the VM's `TestLimits`.

use std::time::Duration;

/// How much of a test's name its result holds.
pub const MAX_NAME_BYTES: usize = 500;

/// Of one message from a child. The VM bounds each text in it.
pub const MAX_REPORT_BYTES: usize = 256 << 10;

/// A child takes no new test after this long. So the kernel's limit on its time can be set once, and reviews take turns.
pub const TURN: Duration = Duration::from_secs(1);

/// The processor time that a child has beyond one test's: its turn, and time for the VM to stop the test by itself.
pub const SPARE_TIME: Duration = Duration::from_secs(5);

/// A child that is silent for this many times its processor time is starved or stuck, and is given up.
pub const PATIENCE: u32 = 20;

/// A child's address space beyond twice a test's memory: the program, its stacks and arenas, and the scripts' code.
pub const SPARE_ADDRESS_BYTES: u64 = 2 << 30;

/// The code that a child keeps from one test for the next.
pub const KEPT_CODE_BYTES: usize = 64 << 20;

/// Tests yield to the server's own work.
pub const NICENESS: i32 = 5;
