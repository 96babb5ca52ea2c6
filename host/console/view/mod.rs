//! What the pages are made of. `maud` escapes every value, and nothing here turns that off.

mod beside;
mod calls;
mod diff;
mod frame;
mod listing;
mod parts;
mod plot;
mod text;
mod tree;

pub(super) use self::beside::beside;
pub(super) use self::calls::{call_table, outcome, summary};
pub(super) use self::diff::diff;
pub(super) use self::frame::{Frame, Page, Tab, bare, failure};
pub(super) use self::listing::{findings, left_out, listing};
pub(super) use self::parts::*;
pub(super) use self::plot::{plot, strip};
pub(super) use self::text::{block, json, line, prose};
pub(super) use self::tree::tree;
