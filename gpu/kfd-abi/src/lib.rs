//! The ioctls of AMD's kernel driver: request codes, constants and argument layouts.
//!
//! The ROCr backend sends these, and the simulated driver answers them. If each had its own copy,
//! the two could share a mistake or hide one. So there is one copy, with the headers' own names, and
//! a test has a C compiler compare it with the headers.

#[macro_use]
mod declare;
#[cfg(test)]
mod headers;

pub mod drm;
pub mod kfd;
pub mod packaged;

use std::marker::PhantomData;

/// A type that an ioctl can carry.
///
/// # Safety
///
/// Any bytes must be a valid value of the type.
pub unsafe trait Plain: Copy {}

// SAFETY: any bytes are a valid integer.
unsafe impl Plain for u8 {}
// SAFETY: as above.
unsafe impl Plain for u32 {}
// SAFETY: as above.
unsafe impl Plain for i32 {}
// SAFETY: as above.
unsafe impl Plain for u64 {}
// SAFETY: an array is nothing but its items.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {}
// SAFETY: it is a `u64`.
unsafe impl<T: Plain> Plain for Pointer<T> {}

/// The address of an array of `T`, which the headers declare as a `__u64`.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Pointer<T>(u64, PhantomData<T>);

impl<T> Pointer<T> {
    /// It does not keep `items` borrowed. Whoever makes the ioctl must keep them alive.
    pub fn to(items: &mut [T]) -> Self {
        Self(items.as_mut_ptr() as u64, PhantomData)
    }

    pub fn cast<U>(self) -> Pointer<U> {
        Pointer(self.0, PhantomData)
    }

    pub fn address(self) -> *mut T {
        self.0 as *mut T
    }
}

/// An ioctl's request code, with the parts that Linux's `asm-generic/ioctl.h` packs into it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request(pub u32);

/// The driver copies the argument from the program.
const TO_DRIVER: u32 = 1 << 30;
/// The driver copies the argument back.
const FROM_DRIVER: u32 = 1 << 31;
const BOTH_WAYS: u32 = TO_DRIVER | FROM_DRIVER;

impl Request {
    const fn new<T>(direction: u32, driver: u8, number: u8) -> Self {
        Self(direction | (size_of::<T>() as u32) << 16 | (driver as u32) << 8 | number as u32)
    }

    /// The letter of the driver that answers it.
    pub fn driver(self) -> u8 {
        (self.0 >> 8) as u8
    }

    /// A driver goes by this alone, since arguments grow from one version to the next.
    pub fn number(self) -> u8 {
        self.0 as u8
    }

    pub fn argument_bytes(self) -> usize {
        (self.0 >> 16 & 0x3fff) as usize
    }

    pub fn copies_to_driver(self) -> bool {
        self.0 & TO_DRIVER != 0
    }

    pub fn copies_from_driver(self) -> bool {
        self.0 & FROM_DRIVER != 0
    }
}
