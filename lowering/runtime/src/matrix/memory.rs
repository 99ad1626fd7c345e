//! Working memory for numbers of any type.

use fearless_simd::SimdElement;
use rustfft::num_complex::Complex64;
use std::slice;

#[repr(C, align(64))]
struct CacheLine([u8; 64]);

/// Memory that starts on a cache line.
#[derive(Default)]
pub struct Memory(Vec<CacheLine>);

impl Memory {
    const KEPT_BYTES: usize = 1 << 20;

    /// `count` items of arbitrary values. Earlier contents may be lost.
    #[inline]
    pub fn reserve<T: SimdElement>(&mut self, count: usize) -> Option<&mut [T]> {
        let lines = count.checked_mul(size_of::<T>())?.div_ceil(size_of::<CacheLine>());
        if lines > self.0.len() {
            self.replace(lines)?;
        }
        Some(&mut self.items_mut()[..count])
    }

    /// Clearing the lines would cost as much as a partition does, and touch pages that go unused.
    #[cold]
    fn replace(&mut self, lines: usize) -> Option<()> {
        self.0 = Vec::new();
        self.0.try_reserve_exact(lines).ok()?;
        crate::memory::make_huge(self.0.as_mut_ptr().cast(), lines * size_of::<CacheLine>());
        // SAFETY: there is room, and the compiler must take it that the empty assembly has filled it.
        unsafe {
            std::arch::asm!("/* {} */", in(reg) self.0.as_mut_ptr(), options(nostack));
            self.0.set_len(lines);
        }
        Some(())
    }

    #[inline(always)]
    pub fn items<T: SimdElement>(&self) -> &[T] {
        // SAFETY: any bytes are a number, and a cache line is aligned for one.
        unsafe { slice::from_raw_parts(self.0.as_ptr().cast(), self.count::<T>()) }
    }

    #[inline(always)]
    pub fn items_mut<T: SimdElement>(&mut self) -> &mut [T] {
        // SAFETY: as in `items`.
        unsafe { slice::from_raw_parts_mut(self.0.as_mut_ptr().cast(), self.count::<T>()) }
    }

    #[inline(always)]
    fn count<T>(&self) -> usize {
        size_of_val(&*self.0) / size_of::<T>()
    }

    pub fn trim(&mut self) {
        if self.count::<u8>() > Self::KEPT_BYTES {
            self.0 = Vec::new();
        }
    }
}

/// A stride for rows of `columns` items that is an odd number of cache lines, so that the items of
/// a column do not compete for one set of the cache.
pub fn spread_stride<T>(columns: usize) -> usize {
    let line = size_of::<CacheLine>() / size_of::<T>();
    (columns.div_ceil(line) | 1) * line
}

/// Real and imaginary parts in turn, as complex numbers.
pub fn as_complex(parts: &mut [f64]) -> &mut [Complex64] {
    // SAFETY: a complex number is laid out as an array of its two parts.
    unsafe { slice::from_raw_parts_mut(parts.as_mut_ptr().cast(), parts.len() / 2) }
}
