//! The `words!` macro.

/// An enum whose variants are stored, parsed and shown as fixed words.
macro_rules! words {
    ($(#[$meta:meta])* $vis:vis enum $name:ident { $($(#[$variant_meta:meta])* $variant:ident = $word:literal,)* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        $(#[$meta])*
        $vis enum $name { $($(#[$variant_meta])* #[serde(rename = $word)] $variant,)* }

        impl $name {
            #[allow(dead_code, reason = "few of these enums are offered as a choice")]
            pub(crate) const ALL: &[Self] = &[$(Self::$variant),*];

            pub(crate) fn word(self) -> &'static str {
                match self { $(Self::$variant => $word,)* }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.word())
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::contract::Error;

            fn from_str(word: &str) -> $crate::contract::Result<Self> {
                match word {
                    $($word => Ok(Self::$variant),)*
                    _ => {
                        let advice = $crate::contract::text::suggest(word, [$($word),*]);
                        Err($crate::contract::Error::usage($crate::contract::Code::BadWord, format!("unknown value `{word}`; {advice}")))
                    }
                }
            }
        }
    };
}

pub(crate) use words;
