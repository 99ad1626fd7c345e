//! Single items, as Rust types and with a type known only at run time.

use std::fmt;

use half::{bf16, f16};
use looplift_graph::Scalar;
use num_complex::{Complex32, Complex64};

use crate::ops::Element;

mod sealed {
    /// An item's bytes, in the low end of a word.
    pub trait Bits {
        fn to_word(self) -> u128;
        fn from_word(word: u128) -> Self;
    }
}

use sealed::Bits;

/// A Rust type that arrays can hold: `bool`, the integers and floats, `half`'s and complex numbers.
pub trait Item: Copy + Send + Sync + 'static + Bits {
    /// The matching dtype.
    const ELEMENT: Element;
}

macro_rules! items {
    ($($rust:ty = $element:ident),*) => {$(
        impl Item for $rust {
            const ELEMENT: Element = Element::$element;
        }
    )*};
}

items!(bool = Bool, i8 = I8, i16 = I16, i32 = I32, i64 = I64, f32 = F32, f64 = F64);
items!(u8 = U8, u16 = U16, u32 = U32, u64 = U64);
items!(f16 = F16, bf16 = BF16, Complex32 = C64, Complex64 = C128);

macro_rules! bits {
    ($($rust:ty: |$item:ident| $to:expr, |$word:ident| $from:expr;)*) => {$(
        impl Bits for $rust {
            #[inline(always)]
            fn to_word(self) -> u128 {
                let $item = self;
                $to
            }

            #[inline(always)]
            fn from_word($word: u128) -> Self {
                $from
            }
        }
    )*};
    ($($integer:ty),* ; $($float:ty),* ; $($complex:ty),*) => {
        bits! {
            $($integer: |x| x as u128 & u128::MAX >> (128 - Self::BITS), |word| word as _;)*
            $($float: |x| x.to_bits().into(), |word| Self::from_bits(word as _);)*
            $($complex:
                |z| z.re.to_word() | z.im.to_word() << (4 * size_of::<Self>()),
                |word| Self::new(Bits::from_word(word), Bits::from_word(word >> (4 * size_of::<Self>())));
            )*
        }
    };
}

bits!(bool: |x| x.into(), |word| word != 0;);
bits!(i8, i16, i32, i64, u8, u16, u32, u64; f16, bf16, f32, f64; Complex32, Complex64);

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
        (self.element == T::ELEMENT).then(|| T::from_word(self.bits()))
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
        Self { element: T::ELEMENT, bytes: item.to_word().to_le_bytes() }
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
