//! Packs on other machines: OCI registries and web servers. What comes back is bytes, which nothing trusts until
//! they are verified.
//!
//! A [`location`] names a pack, and [`pull`] and `push` move it. They speak to a [`repository`], which holds it as an
//! [`artifact`] under a tag for its [`version`]. [`auth`] signs in with [`credentials`], and [`transport`] bounds each
//! request.

mod artifact;
mod auth;
mod credentials;
mod location;
mod pull;
#[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "only `push` calls it"))]
mod push;
mod repository;
mod transport;
mod version;

#[cfg(feature = "cli")]
pub(crate) use location::Reference;
pub(crate) use location::{Location, is_url, pin_command};
pub(crate) use pull::{Download, Offer, Survey, download, download_again, survey};
#[cfg(feature = "cli")]
pub(crate) use push::push;
pub(crate) use transport::Progress;
pub(crate) use version::compare as compare_versions;
