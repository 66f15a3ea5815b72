//! A session under strain: past its limits, interrupted, and kept at work for long.
//!
//! `TALLOW_STRESS=50` multiplies the counts of interrupts and entries.

mod interrupts;
mod limits;
mod soak;

fn stress() -> usize {
    std::env::var("TALLOW_STRESS").map_or(1, |times| times.parse().expect("a whole number"))
}
