//! Storing huge results around the caches, which spares reading their memory before it is written.

use super::nest::Nest;
use crate::backend::cpu::fused::{Fused, Site};

/// A kernel that moves so many bytes leaves none of its results in any cache.
const LEAST_BYTES: usize = 48 << 20;
pub const LINE_BYTES: usize = 64;

/// The bytes that a kernel reads and writes. An array that it reads at several places counts once.
fn traffic(sites: &[Site]) -> usize {
    let is_first =
        |(at, site): &(usize, &Site)| sites[..*at].iter().all(|own| own.entry != site.entry);
    let bytes = |(_, site): (usize, &Site)| {
        let moving = site.layout.axes().filter(|&(_, stride)| stride != 0);
        moving.fold(site.dtype.size(), |bytes, (length, _)| bytes.saturating_mul(length))
    };
    sites.iter().enumerate().filter(is_first).map(bytes).fold(0, usize::saturating_add)
}

impl Nest {
    /// Takes the stores whose every turn starts a cache line. An entry `is_aligned` if it starts one.
    pub fn bypass_caches(&mut self, fused: &Fused, is_aligned: impl Fn(u32) -> bool) {
        // Where points may be computed twice, no store is ever read.
        let suits = self.overlap.is_some() && traffic(&fused.sites) >= LEAST_BYTES;
        let Some(vector) = self.vector.filter(|_| suits) else { return };
        let starts_lines = |&site: &usize| {
            let (own, along) = (&fused.sites[site], &self.axes[vector]);
            let others =
                (0..self.axes.len()).filter(|&at| at != vector).map(|at| &self.axes[at].dim);
            let moves = others.chain(&self.levels).map(|dim| dim.strides[site]);
            let is_whole = |elements: isize| {
                (elements.unsigned_abs() * own.dtype.size()).is_multiple_of(LINE_BYTES)
            };
            own.dtype.size() >= 4
                && along.dim.strides[site] == 1
                && is_aligned(own.entry)
                && moves.chain([own.layout.offset, along.step as isize]).all(is_whole)
        };
        self.uncached = (fused.loads()..fused.sites.len()).filter(starts_lines).collect();
        self.streams.retain(|site| !self.uncached.contains(site));
    }
}
