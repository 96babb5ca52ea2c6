//! Packs on other machines: OCI registries and web servers. What comes back is bytes, which nothing trusts until
//! they are verified.

mod artifact;
mod auth;
mod credentials;
mod location;
mod pull;
mod push;
mod registry;
mod transport;
mod version;

pub(crate) use location::{Location, Reference, is_url, pin_command};
pub(crate) use pull::{Download, Offer, Survey, download, download_again, survey};
pub(crate) use push::push;
pub(crate) use transport::Progress;
pub(crate) use version::compare as compare_versions;
