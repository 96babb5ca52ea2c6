//! Why a script cannot run in the sandbox, in plain words. A prediction and a failed call give the same ones.

use std::fmt;

use super::python::modules;
use crate::contract::python::{Cause, Environment, Unmet};
use crate::contract::text;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Obstacle {
    /// The pack has no tool that runs scripts.
    NoRunner,
    /// It is written in this other language.
    NotPython(&'static str),
    /// It starts another program, which may be named.
    Process(Option<String>),
    /// It needs this package, which the pack cannot have.
    Unmet(String, Cause),
    /// It imports this standard module, which the interpreter lacks.
    Absent(String),
    /// It imports this module, which nothing provides.
    Missing(String),
    /// It makes requests, and no rule allows any.
    Network,
}

impl Obstacle {
    /// Whether it is WebAssembly's, so that the machine's own interpreter may not meet it.
    pub(super) fn is_of_wasm(&self) -> bool {
        !matches!(self, Self::NoRunner | Self::Network)
    }

    /// Why a top-level module cannot be imported in an environment that lacks it.
    pub(crate) fn of_module(module: &str, environment: &Environment) -> Self {
        let package = modules::package_of(module);
        match environment.unmet.iter().find(|unmet| unmet.name == package) {
            Some(unmet) => unmet.into(),
            None if modules::is_native(&package) => Self::Unmet(package, Cause::Native),
            None if modules::is_absent(module) || modules::is_standard(module) => Self::Absent(module.to_owned()),
            None => Self::Missing(module.to_owned()),
        }
    }
}

impl From<&Unmet> for Obstacle {
    fn from(Unmet { name, cause }: &Unmet) -> Self {
        Self::Unmet(name.clone(), *cause)
    }
}

/// A clause that begins with "it".
impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Every name here is a script's own word.
        let code = |name: &str| format!("`{}`", text::one_line(&text::cut(name, 100)).replace('`', "'"));
        match self {
            Self::NoRunner => f.write_str("it has no tool to run it, since its pack gives scripts no folder"),
            Self::NotPython(language) => write!(f, "it is {language}, and only Python runs in the sandbox"),
            Self::Process(program) => {
                let program = program.as_deref().map_or(String::new(), |program| format!(" ({})", code(program)));
                write!(f, "it starts a subprocess{program}, which the sandbox does not allow")
            }
            Self::Unmet(package, cause) => {
                let why = match cause {
                    Cause::Native => "which needs native code",
                    Cause::ByUrl => "which is required by a URL, and none is followed",
                    Cause::TooLarge => "whose wheel is too large",
                    Cause::OtherHash => "whose wheel has none of the digests that --hash gives",
                    Cause::NoWheel => "of which pip got no wheel that fits. Source is never built",
                    Cause::Unusable => "whose wheel cannot be unpacked or imported",
                };
                write!(f, "it needs {}, {why}", code(package))
            }
            Self::Absent(module) => write!(f, "it imports {}, which Python lacks in WebAssembly", code(module)),
            Self::Missing(module) => {
                let package = modules::package_of(module).replace(|c: char| !c.is_ascii_alphanumeric(), "-");
                let flag = format!("--require {}", text::cut(&package, 100));
                write!(f, "it imports {}, a missing requirement: an operator can add it with {flag}", code(module))
            }
            Self::Network => f.write_str("it makes HTTP requests, and its pack has no HTTP rule"),
        }
    }
}
