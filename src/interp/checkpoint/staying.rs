//! Which of a session's names stay as they are when a checkpoint is restored: its code, its
//! `param`s, and what those read. The rest is state, and is bound anew.

use std::rc::Rc;

use foldhash::HashSet;

use super::graph_parts;
use crate::diagnostic::Result;
use crate::graph::Expr;
use crate::interp::Interp;
use crate::interp::edits::{Kind, ancestry, is_graph};
use crate::interp::seen::is_same;
use crate::interp::value::Value;

/// The names whose values the stored program's text decided.
pub type Settings<'a> = HashSet<&'a str>;

#[derive(Default)]
pub struct Staying {
    pub names: HashSet<Rc<str>>,
    /// The names that `fn`s read, each with the first key if it was only an entry.
    reads: Vec<(Rc<str>, Option<Value>)>,
}

fn is_code(part: &Value) -> bool {
    match part {
        Value::Def(_) | Value::Fn(_) => true,
        _ => part.expr().is_some_and(|expr| expr.leaf().is_none()),
    }
}

impl Interp {
    fn kind_of(&mut self, name: &Rc<str>) -> Kind {
        let slot = self.globals.slot(name, false);
        // The running statement has not given its names their bindings yet.
        let binding = self.binding_of(slot).filter(|_| !self.globals.is_written(slot));
        binding.map_or(Kind::State, |binding| binding.kind.get())
    }

    /// Whether running the program's text again would give a name the value that it has.
    pub(super) fn is_setting(&mut self, name: &str) -> bool {
        let variable = self.globals.user(name).and_then(Value::expr).and_then(Expr::variable);
        let is_written = variable.is_some_and(|variable| variable.writes.time.get() > 0);
        let slot = self.globals.slot(&name.into(), false);
        !is_written
            && !self.script.trail.wires.holders.changed.contains(&slot)
            && matches!(
                self.kind_of(&name.into()),
                Kind::Setting | Kind::Param | Kind::Restored { is_setting: true }
            )
    }

    /// `shared rate = param(...)`, if neither session ever wrote it.
    pub(super) fn is_constant_param(
        &mut self,
        variable: &Expr,
        settings: Option<&Settings>,
    ) -> bool {
        let name = variable.label().unwrap_or_default();
        variable.ty().rank() == 0
            && self.globals.user(&name).and_then(Value::expr) == Some(variable)
            && settings.is_some_and(|settings| settings.contains(&*name))
            && self.kind_of(&name) == Kind::Param
            && self.is_setting(&name)
    }

    /// Without `settings`, the checkpoint does not say which of its names are state.
    pub(super) fn staying(
        &mut self,
        present: &[(Rc<str>, Value)],
        settings: Option<&Settings>,
    ) -> Staying {
        let (mut staying, mut code) = (Staying::default(), Vec::new());
        let was_setting = |name: &str| settings.map(|settings| settings.contains(name));
        for (name, value) in present {
            let (kind, parts) = (self.kind_of(name), graph_parts(value));
            let has_code = parts.iter().any(is_code);
            if matches!(kind, Kind::Restored { .. }) || !has_code && kind != Kind::Param {
                continue;
            }
            staying.names.insert(name.clone());
            let slot = self.globals.slot(name, false);
            code.extend(self.binding_of(slot).filter(|_| has_code));
            for part in parts {
                if let Value::Fn(function) = &part {
                    let reads = function.reads().into_iter();
                    staying.reads.extend(reads.map(|(name, keys)| (name, keys.into_iter().next())));
                }
                // A `def` reads its names at each call, so it may well read a counter.
                let Value::Def(closure) = &part else { continue };
                for &slot in &closure.routine.globals {
                    let name = self.globals.at(slot).name.clone();
                    if was_setting(&name) == Some(true) && self.kind_of(&name) == Kind::Setting {
                        staying.names.insert(name);
                    }
                }
            }
        }
        staying.names.extend(staying.reads.iter().map(|(name, _)| name.clone()));
        for source in ancestry(code) {
            let name = self.globals.at(source.slot).name.clone();
            let is_current =
                self.binding_of(source.slot).is_some_and(|own| Rc::ptr_eq(&own, &source));
            let is_fixed = was_setting(&name) != Some(false) && self.kind_of(&name) != Kind::State;
            if is_current && (is_fixed || self.globals.user(&name).is_some_and(is_graph)) {
                staying.names.insert(name);
            }
        }
        staying.names.retain(|name| self.globals.user(name).is_some());
        staying
    }

    /// A dict that stays may hold counters and histories beside its settings. Those come back.
    pub(super) fn restore_entries(
        &mut self,
        name: &Rc<str>,
        stored: &Value,
        staying: &Staying,
    ) -> Result<()> {
        let (Some(own @ Value::Dict(dict)), Value::Dict(stored)) =
            (&self.globals.user(name).cloned(), stored)
        else {
            return Ok(());
        };
        for (key, value) in stored.entries() {
            let is_read = |(own, first): &(Rc<str>, Option<Value>)| {
                own == name && first.as_ref().is_none_or(|first| is_same(first, &key))
            };
            let stays = |now: Value| {
                graph_parts(&now).iter().any(is_code) || is_graph(&now) || self.is_param(&now)
            };
            if !staying.reads.iter().any(is_read) && !dict.get(&key)?.is_some_and(stays) {
                self.set_collection_item(own, &key, value)?;
            }
        }
        let slot = self.globals.slot(name, false);
        self.binding_of(slot).inspect(|binding| binding.kind.set(Kind::State));
        Ok(())
    }
}
