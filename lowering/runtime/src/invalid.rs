//! This thread's flag for invalid floating-point operations.
//!
//! The minimum and maximum of x86 lose a NaN, and take two more instructions to keep it. But they
//! raise this flag when they meet one, which verifies [`Leeway::NUMBERS`] at no cost. Other
//! operations raise it too, mostly as they make a NaN, and then the guess is given up needlessly.
//!
//! [`Leeway::NUMBERS`]: looplift_graph::Leeway::NUMBERS

#[cfg(target_arch = "x86_64")]
use std::{arch::asm, sync::LazyLock};

cfg_select! {
    target_arch = "x86_64" => {
        const FLAG: u32 = 1;

        #[inline(always)]
        fn status() -> u32 {
            let mut status = 0;
            // SAFETY: it writes only that word.
            unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut status, options(nostack)) };
            status
        }

        #[inline(always)]
        pub(crate) fn is_raised() -> bool {
            status() & FLAG != 0
        }

        #[inline(always)]
        pub(crate) fn set(is_raised: bool) {
            let before = status();
            let after = before & !FLAG | u32::from(is_raised);
            if after != before {
                // SAFETY: only an exception flag changes, which any assembly may do.
                unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const after, options(nostack, readonly)) };
            }
        }

        /// Whether a minimum or maximum that meets a NaN raises the flag. Under some emulators it
        /// does not.
        pub fn tells_of_nan() -> bool {
            macro_rules! raises {
                ($($instruction:literal),*) => { true $(&& {
                    set(false);
                    // SAFETY: it changes only its register and the exception flags.
                    unsafe {
                        asm!("pcmpeqd {0}, {0}", concat!($instruction, " {0}, {0}"), out(xmm_reg) _)
                    };
                    is_raised()
                })* };
            }
            static TELLS: LazyLock<bool> = LazyLock::new(|| {
                raises!("minss", "minsd", "minps", "minpd", "maxss", "maxsd", "maxps", "maxpd")
            });
            *TELLS
        }
    }
    _ => {
        pub(crate) fn is_raised() -> bool {
            false
        }

        pub(crate) fn set(_: bool) {}

        /// Whether a minimum or maximum that meets a NaN raises the flag.
        pub fn tells_of_nan() -> bool {
            false
        }
    }
}
