//! The sample packs that are built into the binary, unsigned.

use super::Draft;
use crate::contract::{Code, Error, Result, text};

struct Sample {
    name: &'static str,
    recipe: &'static str,
    wit: &'static str,
    code: &'static [u8],
}

macro_rules! sample {
    ($name:literal) => {
        Sample {
            name: $name,
            recipe: include_str!(concat!("../../sample-tools/", $name, "/pack.toml")),
            wit: include_str!(concat!("../../sample-tools/", $name, "/wit/", $name, ".wit")),
            code: include_bytes!(concat!("../../sample-tools/prebuilt/", $name, ".wasm")),
        }
    };
}

static SAMPLES: [Sample; 3] = [sample!("files"), sample!("liar"), sample!("web")];

pub(crate) fn draft(name: &str) -> Result<Draft> {
    find(name).and_then(|sample| Draft::from_parts(sample.recipe, sample.wit, sample.code))
}

#[cfg(feature = "cli")]
pub(crate) fn component(name: &str) -> Result<&'static [u8]> {
    find(name).map(|sample| sample.code)
}

fn find(name: &str) -> Result<&'static Sample> {
    SAMPLES.iter().find(|sample| sample.name == name).ok_or_else(|| {
        let advice = text::suggest(name, SAMPLES.iter().map(|sample| sample.name));
        Error::usage(Code::UnknownSample, format!("there is no sample `{name}`; {advice}"))
    })
}
