//! The pages. Each asks the host for what it shows, and offers the actions that fit.

mod call;
mod calls;
mod conduct;
mod history;
mod home;
mod incident;
mod run;
mod runs;
mod tool;
mod tools;
mod update;

pub(super) use self::call::call;
pub(super) use self::calls::calls;
pub(super) use self::history::history;
pub(super) use self::home::home;
pub(super) use self::incident::{incident, incidents};
pub(super) use self::run::run;
pub(super) use self::runs::runs;
pub(super) use self::tool::tool;
pub(super) use self::tools::tools;
pub(super) use self::update::update;
