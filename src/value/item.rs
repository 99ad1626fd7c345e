//! Single items, as Rust types and with a type known only at run time.

use std::fmt;

use half::{bf16, f16};
use looplift_graph::Scalar;
use num_complex::{Complex32, Complex64};

use crate::ops::Element;

mod sealed {
    pub trait Sealed {}
}

/// A Rust type that arrays can hold: `bool`, the integers and floats, `half`'s and complex numbers.
pub trait Item: Copy + Send + Sync + 'static + sealed::Sealed {
    /// The matching dtype.
    const ELEMENT: Element;
}

macro_rules! items {
    ($($rust:ty = $element:ident),*) => {$(
        impl sealed::Sealed for $rust {}
        impl Item for $rust {
            const ELEMENT: Element = Element::$element;
        }
    )*};
}

items!(bool = Bool, i8 = I8, i16 = I16, i32 = I32, i64 = I64, f32 = F32, f64 = F64);
items!(u8 = U8, u16 = U16, u32 = U32, u64 = U64);
items!(f16 = F16, bf16 = BF16, Complex32 = C64, Complex64 = C128);

/// One item of any dtype.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C, align(8))]
pub struct Number {
    /// The item as it lies in an array, then zeros.
    bytes: [u8; 16],
    element: Element,
}

impl Number {
    /// The item that `bytes` starts with.
    #[inline]
    pub fn from_bytes(element: Element, bytes: &[u8]) -> Self {
        let mut number = Self { element, bytes: [0; 16] };
        number.bytes[..element.size()].copy_from_slice(&bytes[..element.size()]);
        if element == Element::Bool {
            number.bytes[0] = (bytes[0] != 0).into();
        }
        number
    }

    /// An item that is not complex, from the graph's scalar that stores it.
    #[inline]
    pub fn from_stored(element: Element, scalar: Scalar) -> Self {
        debug_assert!(scalar.dtype() == element.storage());
        let bits = scalar.bits() & (u64::MAX >> (64 - scalar.dtype().bits()));
        Self { element, bytes: u128::from(bits).to_le_bytes() }
    }

    /// Its dtype.
    #[inline]
    pub fn element(&self) -> Element {
        self.element
    }

    /// The item as it lies in an array.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.element.size()]
    }

    /// The item's bytes, in the low end of a word.
    #[inline]
    pub fn bits(&self) -> u128 {
        u128::from_le_bytes(self.bytes)
    }

    /// The graph's scalar that stores the item, or its real part.
    #[inline]
    pub fn stored(&self) -> Scalar {
        Scalar::from_bits(self.element.storage(), self.bits() as u64)
    }

    /// The item, if it is a `T`.
    #[inline]
    pub fn get<T: Item>(&self) -> Option<T> {
        // SAFETY: the bytes are those of a `T`, and a boolean's is 0 or 1.
        (self.element == T::ELEMENT)
            .then(|| unsafe { self.bytes.as_ptr().cast::<T>().read_unaligned() })
    }

    /// The nearest complex number of double precision.
    pub fn to_complex(&self) -> Complex64 {
        let single = |z: Complex32| Complex64::new(z.re.into(), z.im.into());
        let half = self.get().map(f16::to_f64).or(self.get().map(bf16::to_f64));
        let real = || half.unwrap_or_else(|| self.stored().to_f64()).into();
        self.get().or(self.get().map(single)).unwrap_or_else(real)
    }
}

impl<T: Item> From<T> for Number {
    #[inline]
    fn from(item: T) -> Self {
        let mut bytes = [0; 16];
        // SAFETY: no item is larger than 16 bytes, or has padding.
        unsafe { bytes.as_mut_ptr().cast::<T>().write_unaligned(item) };
        Self { element: T::ELEMENT, bytes }
    }
}

impl fmt::Debug for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.element {
            Element::C64 | Element::C128 => write!(f, "{}", self.to_complex()),
            Element::F16 | Element::BF16 => write!(f, "{:?}", self.to_complex().re as f32),
            _ => write!(f, "{}", self.stored()),
        }
    }
}
