//! The types in which operations are written, and how each lies in registers.

use half::f16;

/// The type of an operand. It decides the operand's width and what a constant means.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// No operand.
    None,
    /// One bit of a scalar register pair for each lane.
    Mask,
    B16,
    F16,
    B32,
    F32,
    U64,
    I64,
    F64,
}

impl Kind {
    pub const fn is_wide(self) -> bool {
        matches!(self, Self::U64 | Self::I64 | Self::F64)
    }

    pub const fn is_narrow(self) -> bool {
        matches!(self, Self::B16 | Self::F16)
    }

    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }

    /// The sign's place in the operand's last register.
    pub const fn sign_bit(self) -> u32 {
        if self.is_narrow() { 1 << 15 } else { 1 << 31 }
    }
}

pub trait Value: Copy + 'static {
    const KIND: Kind;

    /// Reads the value from the low bits of `raw`.
    fn from_raw(raw: u64) -> Self;

    /// The value's bits, extended with zeros.
    fn to_raw(self) -> u64;
}

macro_rules! value {
    ($type:ty, $kind:ident, |$raw:ident| $from:expr, |$value:ident| $to:expr) => {
        impl Value for $type {
            const KIND: Kind = Kind::$kind;

            #[inline(always)]
            fn from_raw($raw: u64) -> Self {
                $from
            }

            #[inline(always)]
            fn to_raw(self) -> u64 {
                let $value = self;
                $to
            }
        }
    };
}

value!((), None, |_raw| (), |_value| 0);
value!(bool, Mask, |raw| raw as u32 != 0, |value| value.into());
value!(u16, B16, |raw| raw as u16, |value| value.into());
value!(i16, B16, |raw| raw as i16, |value| (value as u16).into());
value!(u32, B32, |raw| raw as u32, |value| value.into());
value!(i32, B32, |raw| raw as i32, |value| (value as u32).into());
value!(u64, U64, |raw| raw, |value| value);
value!(i64, I64, |raw| raw as i64, |value| value as u64);
value!(f16, F16, |raw| f16::from_bits(raw as u16), |value| value.to_bits().into());
value!(f32, F32, |raw| f32::from_bits(raw as u32), |value| value.to_bits().into());
value!(f64, F64, |raw| f64::from_bits(raw), |value| value.to_bits());

/// The two 16-bit halves of a register, low first.
#[inline(always)]
pub fn halves<T: Value>(packed: u32) -> [T; 2] {
    [packed & 0xffff, packed >> 16].map(|half| T::from_raw(half.into()))
}

#[inline(always)]
pub fn pack<T: Value>(low: T, high: T) -> u32 {
    (low.to_raw() | high.to_raw() << 16) as u32
}

/// The low `width` bits of `value`, extended with the highest of them.
#[inline(always)]
pub const fn sign_extend(value: u32, width: u32) -> i32 {
    (value << (32 - width)) as i32 >> (32 - width)
}

/// A bit's position as the search instructions give it: -1 where `count` says there is none.
#[inline(always)]
pub const fn position(count: u32, width: u32) -> u32 {
    if count == width { u32::MAX } else { count }
}
