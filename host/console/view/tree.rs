//! The paths that calls touched, as a tree.

use std::collections::BTreeMap;

use maud::{Markup, html};

use super::{Tone, badge, code, count, number};
use crate::review::usage::Touches;

/// The rest of a deeper path is one name.
const DEPTH: usize = 10;
/// How many names are listed in one folder, and in all.
const NAMES: usize = 30;
const NODES: usize = 600;
/// A folder with more paths than this starts closed.
const OPEN: usize = 15;

#[derive(Default)]
struct Node<'a> {
    children: BTreeMap<&'a str, Node<'a>>,
    /// What touched this path or any below it.
    touches: Touches,
    /// How many paths were touched here and below.
    paths: usize,
}

pub(in crate::console) fn tree(paths: &BTreeMap<String, Touches>) -> Markup {
    let mut root = Node::default();
    for (path, touches) in paths {
        path.trim_start_matches('/').splitn(DEPTH, '/').fold(&mut root, |parent, name| {
            let node = parent.children.entry(name).or_default();
            node.touches += *touches;
            node.paths += 1;
            node
        });
    }
    html! { div.tree { (children(&root, "/", &mut { NODES })) } }
}

/// What was changed comes first, so that it is never among the names that are left out.
fn children(parent: &Node, prefix: &str, room: &mut usize) -> Markup {
    let mut nodes: Vec<_> = parent.children.iter().collect();
    nodes.sort_by_key(|(_, node)| node.touches.effects == 0);
    nodes.truncate(NAMES.min(*room));
    *room -= nodes.len();
    html! {
        ul {
            @for (name, node) in &nodes {
                li {
                    @if node.children.is_empty() { (label(&format!("{prefix}{name}"), node)) } @else {
                        details open[node.paths <= OPEN || !prefix.is_empty()] {
                            summary { (label(&format!("{prefix}{name}/"), node)) }
                            (children(node, "", room))
                        }
                    }
                }
            }
            @if parent.children.len() > nodes.len() { li.muted { "and " (number(parent.children.len() - nodes.len())) " more" } }
        }
    }
}

fn label(name: &str, Node { children, touches: Touches { reads, effects }, paths }: &Node) -> Markup {
    let is_counted = *paths > children.values().map(|child| child.paths).sum();
    html! {
        (code(name))
        @if !children.is_empty() { " " span.muted { (count(*paths, "path")) @if is_counted { ", this folder among them" } } }
        @else if *reads > 0 { " " span.muted { (count(*reads, "read")) } }
        @if *effects > 0 { " " (badge(Tone::Wait, &count(*effects, "effect"))) }
    }
}
