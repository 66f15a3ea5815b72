//! Planning regions as kernels. A temporary is laid out as the kernel that fills it goes, so that a
//! transpose need never be carried out.

use smallvec::SmallVec;

use super::boxes::{Part, within};
use super::copies::site;
use super::state::{Planner, note};
use crate::array::{Layout, Shape};
use crate::backend::cpu::fused::{Fused, axis_order};
use crate::backend::cpu::jit::preferences;
use crate::backend::cpu::notes::{Doing, Note};
use crate::backend::cpu::place::Place;
use crate::backend::meter::Member;
use crate::compile::fusion::{Kind, Region, Store, covered};
use crate::graph::Reduce;

/// A smaller array may be held in registers, or at least stays in the first cache.
const LEAST_TAKEN_BYTES: usize = 4 << 10;

impl Planner<'_> {
    pub fn region(&mut self, mut region: Region) {
        for term in &mut region.terms {
            if let Kind::Load { node, picks: Some(picks), .. } = &mut term.kind {
                let strides = self.place(*node).layout.strides;
                picks.axes.iter_mut().for_each(|own| own.stride = strides[own.axis]);
            }
        }
        let root = &self.nodes[region.root().node as usize];
        // The boxes of a sum are added up, and so each needs all of its results.
        let uncut = match region.reduction {
            Some((Reduce::Sum, _)) if root.dtype.is_float() => covered(&region.root().map),
            Some(_) => u64::MAX,
            None => 0,
        };
        let mut boxes = self.boxes(&region, uncut | region.rows);
        boxes.sort_by_key(|(bounds, _)| {
            std::cmp::Reverse(bounds.iter().map(|own| own.len()).product::<usize>())
        });
        let (order, places) = self.lay_out(&region, &boxes);

        let member = |kind: &Kind| match kind {
            Kind::Load { picks, .. } => {
                picks.as_ref().map(|own| ("index", Member::alone(own.origin)))
            }
            Kind::Apply { prim, origin, .. } => Some((prim.name(), Member::fused(*origin, prim))),
            Kind::Fold { op, origin, .. } => Some((op.name(), Member::alone(*origin))),
        };
        let last = region.reduction.map(|(op, _)| (op.name(), Member::alone(root.origin)));
        let members: SmallVec<_> =
            region.terms.iter().filter_map(|term| member(&term.kind)).chain(last).collect();
        let mut copies = Vec::new();
        for (number, (bounds, mut sites)) in boxes.into_iter().enumerate() {
            let (mut stores, result) = (places.clone(), &places[places.len() - 1]);
            let is_added = number > 0 && region.reduction.is_some();
            if is_added {
                stores[places.len() - 1] =
                    self.fresh_temporary(result.dtype, result.layout.clone());
            }
            let stored = region.stores.iter().zip(&stores);
            sites.extend(
                stored.map(|(store, place)| within(site(&region, &store.map, place), &bounds)),
            );
            let domain = bounds.iter().map(|range| range.len()).collect();
            let region = Region { domain, ..region.clone() };
            let mut fused = Fused { region, order: order.clone(), sites, adds: false };
            self.turn_loads(&mut fused, &mut copies, root.origin);

            let mut reads: SmallVec<[u32; 4]> = SmallVec::new();
            for site in &fused.sites[..fused.loads()] {
                reads.extend((!reads.contains(&site.entry)).then_some(site.entry));
            }
            let (writes, members) =
                (stores.iter().map(|place| place.base).collect(), members.clone());
            let (dtype, shape) = (root.dtype, root.shape.clone());
            self.kernel(fused, Note { doing: Doing::Kernel, members, reads, writes, dtype, shape });
            if let Some(part) = stores.last().filter(|_| is_added) {
                self.transfer(
                    part,
                    result,
                    true,
                    note(Doing::InPlace, "add", root.origin, [part], result),
                );
            }
        }
    }

    /// Chooses the order of a region's axes, by the loads of its first box, and settles its stores.
    fn lay_out(&mut self, region: &Region, boxes: &[Part]) -> (Shape, SmallVec<[Place; 2]>) {
        let loads = &boxes[0].1;
        let (nodes, is_kept) = (self.nodes, |store: &Store| self.is_kept[store.node as usize]);
        let layout = |store: &Store, order: &[usize]| {
            let (map, mut axes) = (&store.map, Shape::from_iter(0..store.map.len()));
            let depth = |axis: &usize| {
                order
                    .iter()
                    .position(|&own| map[*axis].step != 0 && own == usize::from(map[*axis].along))
            };
            axes.sort_by_key(|axis| depth(axis).filter(|_| !is_kept(store)));
            Layout::dense(&nodes[store.node as usize].shape, &axes)
        };
        let stored = |store: &Store, order: &[usize]| {
            let (dtype, layout) = (nodes[store.node as usize].dtype, layout(store, order));
            site(region, &store.map, &Place { base: 0, dtype, layout })
        };
        let kept =
            region.stores.iter().filter(|store| is_kept(store)).map(|store| stored(store, &[]));
        let order = axis_order(region, &loads.iter().cloned().chain(kept).collect::<Vec<_>>());

        // A temporary is dense along the vectors, whichever axis they take.
        let mut inward = order.clone();
        if self.setting.assembler.is_some() && order.len() > 1 {
            let stores = region.stores.iter().map(|store| stored(store, &order));
            let sites = loads.iter().cloned().chain(stores).collect();
            let fused = Fused { region: region.clone(), order: order.clone(), sites, adds: false };
            let is_free = |site: usize| {
                site.checked_sub(loads.len()).is_some_and(|at| !is_kept(&region.stores[at]))
            };
            let (along, _) = preferences(&fused, self.machine.isa.register_bytes(), &is_free);
            inward.sort_by_key(|axis| along >> axis & 1);
        }
        let layouts: SmallVec<[Layout; 2]> =
            region.stores.iter().map(|store| layout(store, &inward)).collect();
        let mut places = SmallVec::<[Place; 2]>::new();
        for (store, layout) in region.stores.iter().zip(layouts) {
            let dtype = nodes[store.node as usize].dtype;
            let is_spare = |place: &Place| {
                places.iter().all(|other| other.base != place.base)
                    && self.may_take(place, store, region, boxes)
            };
            let mut all = loads.iter().filter(|site| site.dtype == dtype);
            let spare = all.find_map(|site| {
                Some(Place { base: site.entry, dtype, layout: layout.clone() }).filter(is_spare)
            });
            let place = spare.unwrap_or_else(|| self.fresh_temporary(dtype, layout));
            places.push(place);
        }
        region
            .stores
            .iter()
            .zip(&places)
            .for_each(|(store, place)| self.settle(store.node, place.clone()));
        (order, places)
    }

    /// Whether a store may overwrite an array that nothing reads later, which keeps a program's
    /// arrays in fewer cache lines. The region must read each element just where it writes it.
    fn may_take(&self, place: &Place, store: &Store, region: &Region, boxes: &[Part]) -> bool {
        let (memory, root) = (self.memory_of(place), region.root().node);
        let carry = self
            .setting
            .slots
            .iter()
            .skip(1)
            .zip(self.outputs)
            .find(|(slot, _)| slot.base == place.base);
        let is_carried = self.setting.is_step && carry.is_some_and(|(_, &next)| next == store.node);
        let is_alike = |(bounds, loads): &Part| {
            let own = within(site(region, &store.map, place), bounds);
            let all = loads.iter().zip(region.picks());
            let mut same =
                all.filter(|(load, _)| self.memory[load.entry as usize].owner == place.base);
            same.all(|(load, picks)| {
                picks.is_none() && load.entry == place.base && load.layout == own.layout
            })
        };
        self.generates(region.domain.iter().product())
            && memory.bytes >= LEAST_TAKEN_BYTES
            && (self.is_temporary(place.base) || is_carried)
            && (region.reduction.is_none() || store.node != root)
            && !region.terms[store.term as usize].per_row
            && memory.is_writable
            && memory.last_reader == root
            && self.fills(place)
            && boxes.iter().all(is_alike)
    }
}
