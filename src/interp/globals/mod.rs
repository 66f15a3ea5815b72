//! Top-level names: the user's, and the library's, which a user's name hides but never changes.

mod shelf;

use std::rc::Rc;

use foldhash::HashMap;

use super::Interp;
use super::value::Value;
use crate::array::DType;
use crate::diagnostic::Span;
use crate::engine::MAX_KEPT_EACH;
use shelf::Shelf;

#[derive(Default)]
pub struct Globals {
    slots: Vec<Global>,
    user: HashMap<Rc<str>, usize>,
    library: HashMap<Rc<str>, usize>,
    shelf: Shelf,
    /// Rises whenever a watched name is bound, so that a call need look no further while it stands.
    pub rebindings: u64,
    /// Zero while nothing is kept for `:undo`, and otherwise different for each entry.
    period: u64,
    kept: Vec<Former>,
    /// The user has given `_` a meaning, so results stay out of it.
    underscore_is_users: bool,
}

pub struct Global {
    pub name: Rc<str>,
    pub value: Option<Value>,
    /// The library's slot of this name.
    hidden: Option<usize>,
    /// Some `fn` read it at its definition.
    pub watched: bool,
    /// Where it last went from an expression over variables to something else.
    pub ceased_at: Option<Span>,
    /// Where it was last bound while watched.
    pub rebound_at: Option<Span>,
    /// The period in which its old value was last kept.
    kept_in: u64,
}

/// What a name held before an entry bound it.
pub struct Former {
    pub name: Rc<str>,
    pub value: Option<Value>,
    slot: usize,
    /// It was changed in place, and was too large to copy first.
    is_lost: bool,
    ceased_at: Option<Span>,
    rebound_at: Option<Span>,
}

/// The state of `_`, which even an entry that only looks may change.
pub struct LastResult {
    pub value: Option<Value>,
    is_users: bool,
}

impl Globals {
    pub fn slot(&mut self, name: &Rc<str>, in_library: bool) -> usize {
        let hidden =
            self.library.get(name).copied().filter(|_| !in_library && !name.starts_with('_'));
        let names = if in_library { &mut self.library } else { &mut self.user };
        *names.entry(name.clone()).or_insert_with(|| {
            self.slots.push(Global {
                name: name.clone(),
                value: None,
                hidden,
                watched: false,
                rebound_at: None,
                ceased_at: None,
                kept_in: 0,
            });
            self.slots.len() - 1
        })
    }

    #[inline]
    pub fn at(&mut self, slot: usize) -> &mut Global {
        &mut self.slots[slot]
    }

    /// What the name means: the user's value, or else the library's.
    #[inline]
    pub fn get(&self, slot: usize) -> Option<&Value> {
        let global = &self.slots[slot];
        global.value.as_ref().or_else(|| self.provided(global.hidden.unwrap_or(slot)))
    }

    #[inline]
    fn provided(&self, slot: usize) -> Option<&Value> {
        self.shelf.get(slot, self).or(self.slots[slot].value.as_ref())
    }

    #[inline]
    pub fn set(&mut self, slot: usize, value: Value, span: &Span) {
        if self.slots[slot].kept_in != self.period {
            self.keep(slot);
        }
        let global = &mut self.slots[slot];
        if global.value.as_ref().and_then(Value::expr).is_some_and(|old| old.reads().variable) {
            global.ceased_at = value.expr().is_none().then(|| span.clone());
        }
        global.value = Some(value);
        if global.watched {
            global.rebound_at = Some(span.clone());
            self.rebindings += 1;
        }
    }

    /// Empties a slot, so that its value can be changed in place before it is set again.
    pub fn vacate(&mut self, slot: usize) {
        if self.slots[slot].kept_in != self.period
            && let Some(former) = self.keep(slot)
        {
            let is_large =
                |old: &mut Value| old.array().is_some_and(|old| old.bytes() > MAX_KEPT_EACH);
            former.is_lost = former.value.take_if(is_large).is_some();
        }
        self.slots[slot].value = None;
    }

    #[cold]
    fn keep(&mut self, slot: usize) -> Option<&mut Former> {
        let global = &mut self.slots[slot];
        global.kept_in = self.period;
        if self.period == 0 {
            return None;
        }
        self.kept.push(Former {
            name: global.name.clone(),
            value: global.value.clone(),
            slot,
            is_lost: false,
            ceased_at: global.ceased_at.clone(),
            rebound_at: global.rebound_at.clone(),
        });
        self.kept.last_mut()
    }

    /// `period` is not zero, and was never used before.
    pub fn begin_keeping(&mut self, period: u64) {
        self.period = period;
    }

    pub fn end_keeping(&mut self) -> Vec<Former> {
        self.period = 0;
        std::mem::take(&mut self.kept)
    }

    /// Gives a name its old value, and says whether that was there to give.
    pub fn restore(&mut self, former: Former) -> bool {
        let global = &mut self.slots[former.slot];
        if !former.is_lost {
            global.value = former.value;
            (global.ceased_at, global.rebound_at) = (former.ceased_at, former.rebound_at);
            self.rebindings += 1;
        }
        !former.is_lost
    }

    /// Puts a shown result in `_`.
    pub fn set_result(&mut self, value: Value) {
        if !self.underscore_is_users {
            self.restore_result(LastResult { value: Some(value), is_users: false });
        }
    }

    pub fn leave_underscore_to_user(&mut self) {
        self.underscore_is_users = true;
    }

    pub fn last_result(&self) -> LastResult {
        LastResult { value: self.user("_").cloned(), is_users: self.underscore_is_users }
    }

    pub fn restore_result(&mut self, result: LastResult) {
        let slot = self.slot(&"_".into(), false);
        (self.slots[slot].value, self.underscore_is_users) = (result.value, result.is_users);
    }

    /// The user's top-level value of this name.
    pub fn user(&self, name: &str) -> Option<&Value> {
        self.slots[*self.user.get(name)?].value.as_ref()
    }

    pub fn ceased_at(&self, name: &str) -> Option<&Span> {
        self.slots[*self.user.get(name)?].ceased_at.as_ref()
    }

    /// The public library value of this name.
    pub fn library(&self, name: &str) -> Option<&Value> {
        self.private(name).filter(|_| !name.starts_with('_'))
    }

    /// The library value of this name, public or not.
    pub fn private(&self, name: &str) -> Option<&Value> {
        self.provided(*self.library.get(name)?)
    }

    /// The library's public names and values, in order of definition.
    pub fn public(&self) -> impl Iterator<Item = (&str, &Value)> {
        let slots = self.slots.iter().enumerate();
        let own = slots.filter(|(slot, global)| self.library.get(&global.name) == Some(slot));
        own.filter_map(|(_, global)| Some((&*global.name, self.library(&global.name)?)))
    }

    /// The user's bound names, in order of first mention. The last result is none of them.
    pub fn bound(&self) -> impl Iterator<Item = (&Rc<str>, &Value)> {
        let is_users = |(slot, global): &(usize, &Global)| {
            self.user.get(&global.name) == Some(slot)
                && (self.underscore_is_users || &*global.name != "_")
        };
        self.slots
            .iter()
            .enumerate()
            .filter(is_users)
            .filter_map(|(_, global)| Some((&global.name, global.value.as_ref()?)))
    }

    pub fn provide(&mut self, name: &str, value: Value) {
        let slot = self.slot(&name.into(), true);
        self.slots[slot].value = Some(value);
    }

    /// Gives the library its names. There must be none so far.
    fn stock(&mut self) {
        use std::f64::consts::{E, PI};
        let (shelf, names) = Shelf::new();
        for (position, name) in names.into_iter().enumerate() {
            assert_eq!(self.slot(&name.into(), true), position, "`{name}` is defined twice");
        }
        self.shelf = shelf;
        for (name, number) in [("pi", PI), ("e", E), ("inf", f64::INFINITY), ("nan", f64::NAN)] {
            self.provide(name, Value::Float(number));
        }
        for dtype in DType::ALL {
            dtype.names().into_iter().for_each(|name| self.provide(name, Value::DType(dtype)));
        }
        self.provide("newaxis", Value::None);
        // `library_names` takes this for the last.
        self.provide("floatx", Value::DType(DType::F64));
    }

    /// The names that `stock` gave, in the same slots, without their values.
    fn library_names(&self) -> Self {
        let mut names = Self::default();
        for global in &self.slots[..=self.library["floatx"]] {
            names.slot(&global.name, true);
        }
        names
    }
}

impl Interp {
    pub(super) fn load_prelude(&mut self) {
        self.globals.stock();
        self.set_floatx(self.floatx);
    }

    pub(super) fn set_floatx(&mut self, dtype: DType) {
        self.floatx = dtype;
        self.globals.provide("floatx", Value::DType(dtype));
    }
}
