//! What an action did, kept until the page that follows it has said so.

use std::collections::VecDeque;

use parking_lot::Mutex;

use super::view::Tone;
use crate::contract::Time;
use crate::contract::limits::MAX_UNTOLD_NEWS;

/// The field of a page's address that names its news.
pub(super) const FIELD: &str = "news";

#[derive(Clone)]
pub(super) struct News {
    pub(super) tone: Tone,
    pub(super) headline: String,
    pub(super) more: Vec<String>,
    /// When it was true.
    pub(super) at: Time,
}

/// One browser's news. Each answer has its own, so no other request or tab can take it away.
#[derive(Default)]
pub(super) struct Untold(Mutex<(u64, VecDeque<(u64, News)>)>);

impl Untold {
    /// Keeps news, and gives the address at which `page` tells it.
    pub(super) fn keep(&self, news: News, page: &str) -> String {
        let (last, untold) = &mut *self.0.lock();
        *last += 1;
        untold.truncate(MAX_UNTOLD_NEWS - 1);
        untold.push_front((*last, news));
        format!("{page}{}{FIELD}={last}", if page.contains('?') { '&' } else { '?' })
    }

    pub(super) fn take(&self, number: &str) -> Option<News> {
        let (number, (_, untold)) = (number.parse::<u64>().ok()?, &mut *self.0.lock());
        untold.remove(untold.iter().position(|(own, _)| *own == number)?).map(|(_, news)| news)
    }
}
