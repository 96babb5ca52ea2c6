//! The arguments of a call that stands for what a confined server did by itself.

use serde_json::{Value, json};

use super::chain::hashed::{self, Keep};
use crate::contract::words;

words! {
    /// When a server did something that was no call's.
    pub(crate) enum When {
        Start = "at its start",
        Between = "between calls",
    }
}

impl When {
    pub(crate) fn arguments(self) -> Value {
        json!({"when": self})
    }

    /// Whether a background call's arguments say so, whole or as their hash.
    pub(crate) fn is_in(self, arguments: &Value) -> bool {
        [Keep::Whole, Keep::Hashes].into_iter().any(|keep| *hashed::value(&self.arguments(), keep) == *arguments)
    }
}
