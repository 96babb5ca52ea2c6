//! The names under which a server's tools are served.

use std::collections::HashMap;

use crate::contract::limits::MAX_NAME_CHARS;
use crate::contract::{Digest, snake_case};

const MARK_CHARS: usize = 8;

/// `SERVER_tool` for each name. One that is too long, or collides with another, ends in a hash of the server's own
/// spelling, so the order of the listing decides nothing.
pub(super) fn served(server: &str, names: &[&str]) -> Vec<String> {
    let snakes: Vec<String> = names.iter().map(|name| snake_case(name)).collect();
    let mut uses = HashMap::new();
    snakes.iter().for_each(|snake| *uses.entry(snake).or_insert(0) += 1);
    let serve = |(name, snake): (&&str, &String)| {
        let plain = format!("{server}_{snake}");
        if !snake.is_empty() && plain.len() <= MAX_NAME_CHARS && (uses[snake] == 1 || name == snake) {
            return plain;
        }
        let start = plain[..plain.len().min(MAX_NAME_CHARS - MARK_CHARS - 1)].trim_end_matches('_');
        format!("{start}_{}", &Digest::of(name).short()[..MARK_CHARS])
    };
    names.iter().zip(&snakes).map(serve).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_is_served_in_snake_case_apart_from_the_others_in_any_order() {
        let (long, longer) = ("a".repeat(80), "a".repeat(81));
        let mut names = ["getHTTPPage", "a.b-c", "get_item", "getItem", "get-item", "日本", &long, &longer];
        let mut all = served("s", &names);
        assert_eq!(all[..3], ["s_get_http_page", "s_a_b_c", "s_get_item"]);
        assert!(all[3].starts_with("s_get_item_") && all[6].len() == MAX_NAME_CHARS);
        assert!(
            all.iter().all(|name| snake_case(name) == *name && all.iter().filter(|other| *other == name).count() == 1)
        );
        names.reverse();
        all.reverse();
        assert_eq!(served("s", &names), all);
    }
}
