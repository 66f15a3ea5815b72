//! A loop's progress as one line of text.

use std::time::Duration;

use unicode_width::UnicodeWidthStr;

use super::text::{eighths, shortened, thousands};

const MIN_BAR: usize = 8;
const MAX_BAR: usize = 30;

/// How far one loop over `progress(xs)` has come.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bar {
    /// The same in every report of one loop, and in no other's.
    pub id: u64,
    pub label: String,
    pub done: usize,
    pub total: usize,
    pub elapsed: Duration,
    /// This is its last report, whether or not the loop ran to its end.
    pub is_over: bool,
}

impl Bar {
    /// The label, a bar, the count, the rate and the time left, in fewer than `columns`, so that a
    /// terminal never wraps it. What does not fit is left out: first the bar, then the rate.
    pub fn line(&self, columns: usize) -> String {
        let room = columns.saturating_sub(1);
        let fraction =
            if self.total == 0 { 1.0 } else { (self.done as f64 / self.total as f64).min(1.0) };
        let label = shortened(&self.label, room / 3);
        let percent = format!("{:3}%", (fraction * 100.0).floor());
        let head = if label.is_empty() { percent } else { format!("{label} {percent}") };
        let total = thousands(self.total);
        let count = format!("{:>1$}/{total}", thousands(self.done), total.len());
        let (rate, time) = (self.rate(), self.time());
        // The bar keeps its length while the figures after it change theirs.
        let bar = room
            .saturating_sub(head.width() + count.len() + "||   999.9k/s  00:00:00 left".len() + 2);
        let mut lines =
            vec![format!("{head} {count}  {rate}  {time}"), format!("{head} {count}  {time}")];
        if bar >= MIN_BAR {
            let bar = bar.min(MAX_BAR);
            let filled = eighths(fraction * bar as f64);
            lines.insert(0, format!("{head} |{filled:bar$}| {count}  {rate}  {time}"));
        }
        let fitting = lines.into_iter().find(|line| line.width() <= room);
        fitting.unwrap_or_else(|| shortened(&format!("{head} {count}"), room))
    }

    fn seconds_each(&self) -> Option<f64> {
        let is_known = self.done > 0 && !self.elapsed.is_zero();
        is_known.then(|| self.elapsed.as_secs_f64() / self.done as f64)
    }

    fn rate(&self) -> String {
        match self.seconds_each().map(f64::recip) {
            None => "?/s".into(),
            Some(rate) if rate < 1.0 => format!("{:.1} s each", rate.recip()),
            Some(rate) if rate < 1e3 => format!("{rate:.1}/s"),
            Some(rate) if rate < 1e6 => format!("{:.1}k/s", rate / 1e3),
            Some(rate) => format!("{:.1}M/s", rate / 1e6),
        }
    }

    fn time(&self) -> String {
        let left = self.total.saturating_sub(self.done) as f64;
        match self.seconds_each() {
            _ if self.is_over => format!("in {}", clock(self.elapsed.as_secs_f64().round())),
            Some(each) => format!("{} left", clock((each * left).ceil())),
            None => "? left".into(),
        }
    }
}

fn clock(seconds: f64) -> String {
    let seconds = seconds as u64;
    match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
        (0, minutes, seconds) => format!("{minutes}:{seconds:02}"),
        (hours @ ..100, minutes, seconds) => format!("{hours}:{minutes:02}:{seconds:02}"),
        (hours, ..) => format!("{} days", hours / 24),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bar(label: &str, done: usize, total: usize, seconds: u64) -> Bar {
        let elapsed = Duration::from_secs(seconds);
        Bar { id: 0, label: label.into(), done, total, elapsed, is_over: false }
    }

    #[test]
    fn a_line_has_a_bar_a_count_a_rate_and_the_time_left() {
        assert_eq!(
            bar("epoch", 250, 1000, 20).line(64),
            "epoch  25% |███         |   250/1,000  12.5/s  1:00 left"
        );
        assert_eq!(bar("", 2, 90, 100).line(44), "  2%  2/90  50.0 s each  1:13:20 left");
        assert_eq!(bar("", 0, 5, 0).line(30), "  0% 0/5  ?/s  ? left");
        let over = Bar { is_over: true, ..bar("", 9_000_000, 9_000_000, 2) };
        assert_eq!(over.line(50), "100% 9,000,000/9,000,000  4.5M/s  in 0:02");
    }

    #[test]
    fn a_line_never_wraps_or_holds_a_control_character() {
        for columns in 1..120 {
            for (done, total) in [(0, 0), (1, usize::MAX), (7, 3), (999, 1000)] {
                let line = bar("損失\n\x1b[2J and a long tail", done, total, 5).line(columns);
                assert!(line.width() < columns && !line.contains(char::is_control), "{line}");
            }
        }
    }
}
