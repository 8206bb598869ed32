//! The one declaration of a library, from which both its loader and its ABI check are made.

/// Declares `Api`, the library's functions, with the types and constants that they take.
///
/// Handles and enums become wrappers of plain values, never Rust enums: a newer library may return
/// a value that is not listed. A struct's size is `==` the header's, or `<=` where the library
/// accepts a prefix.
macro_rules! library {
    (
        headers [$($header:literal),*]
        types { $($type:ident($inner:ty) = $c_type:literal { $($constant:ident = $value:expr),* $(,)? })* }
        structs { $($struct:ident $fit:tt $c_struct:literal { $($field:ident: $field_type:ty),* $(,)? })* }
        required { $(fn $required:ident($($r_name:ident: $r_type:ty),* $(,)?) -> $r_result:ty;)* }
        optional { $(fn $optional:ident($($o_name:ident: $o_type:ty),* $(,)?) -> $o_result:ty;)* }
    ) => {
        $(
            #[repr(transparent)]
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
            pub struct $type(pub $inner);

            #[allow(non_upper_case_globals, dead_code)]
            impl $type {
                $(pub const $constant: Self = Self($value);)*

                const NAMED: &[(Self, &str)] = &[$((Self::$constant, stringify!($constant))),*];

                /// The header's name for this value, and the value.
                pub fn describe(self) -> String {
                    match Self::NAMED.iter().find(|(value, _)| *value == self) {
                        Some((_, name)) => format!("{name} ({:?})", self.0),
                        None => format!("code {:?}", self.0),
                    }
                }
            }
        )*

        $(
            #[repr(C)]
            #[derive(Clone, Copy)]
            #[allow(non_snake_case)]
            pub struct $struct { $(pub $field: $field_type),* }
        )*

        #[allow(non_snake_case)]
        pub struct Api {
            $(pub $required: unsafe extern "C" fn($($r_name: $r_type),*) -> $r_result,)*
            $(pub $optional: Option<unsafe extern "C" fn($($o_name: $o_type),*) -> $o_result>,)*
        }

        impl Api {
            /// Takes each function from the first library that has it. The error names a required
            /// one that none has.
            pub fn resolve(from: &[$crate::backend::ffi::Loaded]) -> Result<&'static Self, &'static str> {
                // SAFETY: each field's type is the signature in the table, which `scripts/abi-check`
                // holds against the vendor's header.
                let api = unsafe {
                    Self {
                        $($required: (from.iter())
                            .find_map(|library| library.function(stringify!($required)))
                            .ok_or(stringify!($required))?,)*
                        $($optional: (from.iter())
                            .find_map(|library| library.function(stringify!($optional))),)*
                    }
                };
                Ok(Box::leak(Box::new(api)))
            }
        }

        #[cfg(test)]
        #[allow(non_local_definitions)]
        pub fn assertions() -> String {
            use $crate::backend::ffi::abi::{Assertions, Spelt};
            $(impl Spelt for $type { fn in_c() -> String { $c_type.to_owned() } })*
            $(impl Spelt for $struct { fn in_c() -> String { $c_struct.to_owned() } })*

            let functions = [$(stringify!($required),)* $(stringify!($optional),)*];
            let mut all = Assertions::new(&[$($header),*], &functions);
            $(
                all.passed_as::<$type, $inner>();
                $(all.constant(stringify!($constant), $type::$constant.0.into());)*
            )*
            $(
                all.layout::<$struct>(stringify!($fit));
                $(all.field::<$struct, $field_type>(stringify!($field), std::mem::offset_of!($struct, $field));)*
            )*
            $(all.function::<$r_result>(stringify!($required), &[$(<$r_type>::in_c()),*]);)*
            $(all.function::<$o_result>(stringify!($optional), &[$(<$o_type>::in_c()),*]);)*
            all.into_source()
        }
    };
}

pub(in crate::backend) use library;
