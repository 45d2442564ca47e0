//! Enums that are stored as a word in a column.

/// Defines an enum with `as_str`, `ALL`, `Display`, serde and a `FromStr` that ignores letter case.
macro_rules! keyword {
    (
        $(#[$meta:meta])*
        $vis:vis enum $name:ident as $what:literal {
            $($(#[$variant_meta:meta])* $variant:ident = $word:literal,)+
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[non_exhaustive]
        $vis enum $name {
            $($(#[$variant_meta])* $variant,)+
        }

        impl $name {
            /// Every value.
            pub const ALL: &[Self] = &[$(Self::$variant,)+];

            /// The word that stands for this value in a row.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::Error;

            fn from_str(text: &str) -> $crate::Result<Self> {
                match text {
                    $($word => Ok(Self::$variant),)+
                    _ => $crate::model::keyword::parse(text, $what, Self::ALL, Self::as_str),
                }
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
                out.serialize_str(self.as_str())
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                String::deserialize(from)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}

pub(crate) use keyword;

pub(crate) fn parse<T: Copy>(
    text: &str,
    what: &str,
    all: &[T],
    word: fn(T) -> &'static str,
) -> crate::Result<T> {
    let text = text.trim();
    let same = |(typed, known): (u8, u8)| {
        typed.eq_ignore_ascii_case(&known) || (known == b'_' && matches!(typed, b'-' | b' '))
    };
    let spells = |word: &str| word.len() == text.len() && text.bytes().zip(word.bytes()).all(same);
    all.iter().copied().find(|&value| spells(word(value))).ok_or_else(|| {
        let words: Vec<_> = all.iter().copied().map(word).collect();
        crate::Error::invalid(what, format!("{text:?} is not one of {}", words.join(", ")))
    })
}
