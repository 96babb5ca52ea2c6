//! The sample packs that are built into the binary, unsigned.

use super::{Draft, build};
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

/// The sample that runs the model's own Python. It is built on the operator's machine, and not into the binary.
pub(crate) const PYTHON: &str = "python";

static SAMPLES: [Sample; 3] = [sample!("files"), sample!("liar"), sample!("web")];

pub(crate) fn draft(name: &str) -> Result<Draft> {
    find(name).and_then(|sample| build::from_texts(sample.recipe, sample.wit, sample.code))
}

#[cfg(feature = "cli")]
pub(crate) fn component(name: &str) -> Result<&'static [u8]> {
    find(name).map(|sample| sample.code)
}

fn find(name: &str) -> Result<&'static Sample> {
    SAMPLES.iter().find(|sample| sample.name == name).ok_or_else(|| {
        if name == PYTHON {
            let message = "the sample `python` has to be built: run `toolpen init --with python=DIR`";
            return Error::usage(Code::UnknownSample, message);
        }
        let advice = text::suggest(name, SAMPLES.iter().map(|sample| sample.name).chain([PYTHON]));
        Error::usage(Code::UnknownSample, format!("there is no sample `{name}`; {advice}"))
    })
}
