//! Calls and their latency over time, as SVG. The labels are HTML, so that they keep their size on any screen.

use maud::{Markup, html};

use super::{count, duration, number, table, when};
use crate::contract::{Outcome, Time};
use crate::ledger::Record;

const BUCKETS: usize = 40;
/// The drawing is this wide for each bucket, and this high.
const STEP: usize = 10;
const HEIGHT: f64 = 100.0;

#[derive(Clone, Default)]
struct Bucket {
    calls: i64,
    errors: i64,
    /// How long each call that ran took, in order.
    micros: Vec<i64>,
}

impl Bucket {
    fn median(&self) -> Option<i64> {
        self.micros.get(self.micros.len() / 2).copied()
    }
}

fn is_error(call: &Record) -> bool {
    call.micros.is_some() && matches!(call.outcome, Outcome::Failed | Outcome::Refused | Outcome::Violation)
}

pub(in crate::console) fn plot(calls: &[Record]) -> Markup {
    let times = || calls.iter().map(|call| call.started.0);
    let (first, last) = (times().min().unwrap_or(0), times().max().unwrap_or(0));
    let width = last.saturating_sub(first) / BUCKETS as i64 + 1;
    let mut buckets = vec![Bucket::default(); BUCKETS];
    for call in calls {
        let bucket = &mut buckets[(call.started.0.saturating_sub(first) / width) as usize];
        (bucket.calls, bucket.errors) = (bucket.calls + 1, bucket.errors + i64::from(is_error(call)));
        bucket.micros.extend(call.micros.filter(|micros| *micros > 0));
    }
    buckets.iter_mut().for_each(|bucket| bucket.micros.sort_unstable());
    let most = buckets.iter().map(|bucket| bucket.calls).max().unwrap_or(0);
    let slowest = buckets.iter().filter_map(|bucket| bucket.micros.last().copied()).max().unwrap_or(0);
    let used = || buckets.iter().enumerate().filter(|(_, bucket)| bucket.calls > 0);
    let y = |value: i64, top: i64| format!("{:.1}", HEIGHT - (HEIGHT - 3.0) * value as f64 / top.max(1) as f64);
    let stroke = |class: &str, place: usize, from: i64, to: i64, top: i64| {
        html! { path class=(class) d={ "M" (place * STEP + 1) " " (y(from, top)) "V" (y(to, top)) "h" (STEP - 2) "V" (y(from, top)) "z" } {} }
    };
    let chart = |name: &str, top: String, key: Markup, marks: Markup| {
        html! {
            figure.plot {
                figcaption { strong { (name) } " " span.muted { (key) } }
                div.axis { (top) }
                svg viewBox={ "0 0 " (BUCKETS * STEP) " " (HEIGHT) } preserveAspectRatio="none" role="img" aria-label={ (name) " over time. The table below has the figures." } { (marks) }
                div.axis { (when(Time(first))) (when(Time(last))) }
            }
        }
    };
    let bars = html! {
        @for (place, Bucket { calls, errors, .. }) in used() {
            (stroke("bar", place, 0, calls - errors, most))
            @if *errors > 0 { (stroke("error", place, calls - errors, *calls, most)) }
        }
    };
    let latencies = html! {
        @for (place, bucket) in used() {
            @if let Some((median, slow)) = bucket.median().zip(bucket.micros.last()) {
                (stroke("range", place, median, *slow, slowest)) (stroke("bar", place, 0, median, slowest))
            }
        }
    };
    let rows = html! {
        @for (place, bucket) in used() {
            tr {
                td { (when(Time(first + place as i64 * width))) }
                td { (number(bucket.calls)) }
                td { (number(bucket.errors)) }
                td { (bucket.median().map(duration).unwrap_or_default()) }
                td.wide { (bucket.micros.last().copied().map(duration).unwrap_or_default()) }
            }
        }
    };
    html! {
        div.columns {
            (chart("Calls", count(most, "call"), html! { "errors are outlined" }, bars))
            (chart("Latency", if slowest > 0 { duration(slowest) } else { "none measured".to_owned() }, html! { "solid to the median, pale to the slowest" }, latencies))
        }
        details { summary { "The figures" } (table(&["From (UTC)", "Calls", "Errors", "Median", "+Slowest"], rows)) }
    }
}

/// The latest calls, oldest on the left. An error stands taller.
pub(in crate::console) fn strip(calls: &[Record], room: usize) -> Markup {
    let errors = calls.iter().filter(|call| is_error(call)).count();
    html! {
        svg.strip viewBox={ "0 0 " (room * 4) " 14" } width=(room * 4) height="14" aria-hidden="true" {
            @for (place, call) in calls.iter().rev().enumerate() {
                @let height = if is_error(call) { 14 } else { 7 };
                rect .failed[is_error(call)] x=(place * 4) y=(14 - height) width="3" height=(height) {}
            }
        }
        div { (count(calls.len(), "call")) @if errors > 0 { ", " strong { (count(errors, "error")) } } }
    }
}
