//! Macros that declare items, and for the tests also list what C must say about each of them.

/// Declares `#[repr(C)]` structures. Each names its C type, and each field has its C name, unless
/// `as` gives a path into a union. A field whose name starts with `_` only fills space.
macro_rules! structures {
    ($(
        $(#[$doc:meta])*
        $name:ident = $c_type:literal {
            $($(#[$field_doc:meta])* $field:ident: $type:ty $(as $c_path:literal)?),* $(,)?
        }
    )*) => {
        $(
            $(#[$doc])*
            #[doc = concat!("\n\n`", $c_type, "`.")]
            #[repr(C)]
            #[derive(Clone, Copy, Debug, Default)]
            pub struct $name { $($(#[$field_doc])* pub $field: $type),* }

            // SAFETY: the `where` clause holds each field to the same rule.
            unsafe impl $crate::Plain for $name where $($type: $crate::Plain),* {}
        )*

        #[cfg(test)]
        pub(crate) const STRUCTURES: &[$crate::headers::Structure] = &[$(
            $crate::headers::Structure {
                c_type: $c_type,
                bytes: size_of::<$name>(),
                fields: &[$($crate::headers::Field {
                    c_path: [$($c_path,)? stringify!($field)][0],
                    offset: std::mem::offset_of!($name, $field),
                    bytes: size_of::<$type>(),
                }),*],
            }
        ),*];
    };
}

/// Declares constants that have the same names in C.
macro_rules! constants {
    ($($(#[$doc:meta])* $name:ident: $type:ty = $value:expr;)*) => {
        $($(#[$doc])* pub const $name: $type = $value;)*

        #[cfg(test)]
        pub(crate) const CONSTANTS: &[(&str, u64)] = &[$((stringify!($name), $name as u64)),*];
    };
}

/// Declares one driver's request codes, each from its direction, its number and its argument.
macro_rules! requests {
    ($driver:expr; $($name:ident = $direction:ident($number:literal, $argument:ty);)*) => {
        $(
            pub const $name: $crate::Request =
                $crate::Request::new::<$argument>($crate::$direction, $driver, $number);
        )*

        /// Every request of this module, with its name in C.
        pub const REQUESTS: &[(&str, $crate::Request)] = &[$((stringify!($name), $name)),*];
    };
}
