//! Enums whose variants a user picks by name.

/// An enum that flags and listings can spell.
pub trait Choice: Copy + 'static {
    /// Every variant, in the order of the declaration.
    const ALL: &[Self];

    /// As a flag spells it.
    fn name(self) -> &'static str;

    /// Its doc comment, which is one line.
    fn summary(self) -> &'static str;
}

/// Declares a [`Choice`]. Each variant is followed by its name.
macro_rules! choices {
    ($(#[$meta:meta])* pub enum $ty:ident {
        $(#[doc = $summary:literal] $(#[$default:ident])? $variant:ident $name:literal,)*
    }) => {
        $(#[$meta])*
        pub enum $ty {
            $(#[doc = $summary] $(#[$default])? $variant,)*
        }

        impl $crate::Choice for $ty {
            const ALL: &[$ty] = &[$($ty::$variant),*];

            fn name(self) -> &'static str {
                match self {
                    $($ty::$variant => $name,)*
                }
            }

            fn summary(self) -> &'static str {
                match self {
                    $($ty::$variant => $summary.trim_ascii_start(),)*
                }
            }
        }
    };
}

pub(crate) use choices;
