//! Copying what a kernel reads again and again across its vectors, so that it lies along them.

use super::state::Planner;
use crate::array::Layout;
use crate::backend::cpu::fused::{Fused, Site};
use crate::backend::cpu::jit::preferences;
use crate::backend::cpu::place::Place;

/// What a site reads, without the axes along which it stays.
fn source(site: &Site) -> Place {
    let lengths = site.layout.axes().map(|(length, stride)| if stride == 0 { 1 } else { length });
    let layout = Layout { shape: lengths.collect(), ..site.layout.clone() };
    Place { base: site.entry, dtype: site.dtype, layout }
}

impl Planner<'_> {
    /// A region's boxes share their `copies`, each of which is listed after its source.
    pub fn turn_loads(&mut self, fused: &mut Fused, copies: &mut Vec<[Place; 2]>, origin: u32) {
        if self.setting.assembler.is_none() || fused.order.len() < 2 {
            return;
        }
        let (along, across) = preferences(fused, self.machine.isa.register_bytes(), &|_| false);
        let mut order = fused.order.clone();
        order.sort_by_key(|axis| along >> axis & 1);
        let known = |copies: &[[Place; 2]], from: &Place| {
            let wanted = Layout::dense(&from.layout.shape, &order).strides;
            let is_it = |[source, copy]: &&[Place; 2]| {
                source.base == from.base
                    && source.layout == from.layout
                    && copy.layout.strides == wanted
            };
            copies.iter().find(is_it).map(|[_, copy]| copy.clone())
        };
        let worthy = across.iter().filter(|own| own.1).map(|own| source(&fused.sites[own.0]));
        let mut missing = Vec::from_iter(worthy.filter(|from| known(copies, from).is_none()));
        missing.sort_by_key(|from| (from.base, from.layout.offset));
        missing.dedup_by(|a, b| a.base == b.base && a.layout == b.layout);
        let mut rest = &missing[..];
        while !rest.is_empty() {
            let family;
            (family, rest) = rest.split_at(evenly_spaced(rest));
            copies.extend(self.turned(family, &order, origin));
        }
        for (number, _) in across {
            let site = &mut fused.sites[number];
            if let Some(copy) = known(copies, &source(site)) {
                (site.entry, site.layout) = (copy.base, copy.layout.broadcast(&site.layout.shape));
            }
        }
    }

    /// One copy serves evenly spaced sources, such as the places of a filter.
    fn turned(&mut self, family: &[Place], order: &[usize], origin: u32) -> Vec<[Place; 2]> {
        let (first, mut all) = (&family[0], family[0].clone());
        all.layout.shape.insert(0, family.len());
        all.layout.strides.insert(0, spacing(family));
        let order = Vec::from_iter([0].into_iter().chain(order.iter().map(|axis| axis + 1)));
        let copy = self.copied(&all, Layout::dense(&all.layout.shape, &order), origin);
        let part = |(from, at): (&Place, isize)| {
            let offset = at * first.layout.size() as isize;
            [from.clone(), Place { layout: Layout { offset, ..copy.layout.without(0) }, ..copy }]
        };
        family.iter().zip(0..).map(part).collect()
    }
}

fn spacing(places: &[Place]) -> isize {
    places.get(1).map_or(0, |second| second.layout.offset - places[0].layout.offset)
}

/// How many of these, from the first, differ only by equal steps of their offsets.
fn evenly_spaced(places: &[Place]) -> usize {
    let first = &places[0];
    let follows = |(own, at): &(&Place, isize)| {
        let offset = first.layout.offset + at * spacing(places);
        own.base == first.base && own.layout == Layout { offset, ..first.layout.clone() }
    };
    places.iter().zip(0..).take_while(follows).count()
}
