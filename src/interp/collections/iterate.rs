//! Going through the items of anything that has them.

use std::rc::Rc;

use super::Dict;
use super::progress::Pass;
use crate::array::reserved;
use crate::diagnostic::{Result, bail, error};
use crate::interp::Interp;
use crate::interp::value::{Items, Text, Value};

pub enum Iter {
    Range {
        next: i64,
        step: i64,
        left: usize,
    },
    /// Sees the changes that are made to a list on the way.
    Items {
        items: Rc<Items>,
        position: usize,
    },
    Characters {
        text: Text,
        offset: usize,
    },
    Keys {
        dict: Rc<Dict>,
        position: usize,
        count: usize,
    },
    Rows {
        tensor: Value,
        position: usize,
        count: usize,
    },
    Progress(Box<Pass>),
}

impl Iter {
    /// The next item, if this is a range and has one.
    #[inline(always)]
    pub fn next_count(&mut self) -> Option<i64> {
        let Self::Range { next, step, left: left @ 1.. } = self else { return None };
        *left -= 1;
        Some(std::mem::replace(next, next.wrapping_add(*step)))
    }

    #[inline]
    pub fn next(&mut self, interp: &mut Interp) -> Result<Option<Value>> {
        match self {
            Self::Range { .. } => Ok(self.next_count().map(Value::Int)),
            Self::Items { items, position } => {
                Ok(items.values.borrow().get(advance(position)).cloned())
            }
            Self::Characters { text, offset } => Ok(next_character(text, offset)),
            Self::Keys { dict, count, .. } if dict.len() != *count => {
                bail!("this dict changed its size during the loop")
            }
            Self::Keys { dict, position, .. } => Ok(dict.next_entry(position).map(|(key, _)| key)),
            Self::Rows { position, count, .. } if position == count => Ok(None),
            Self::Rows { tensor, position, .. } => {
                interp.item(tensor, &Value::Int(advance(position) as i64)).map(Some)
            }
            Self::Progress(pass) => pass.next(interp),
        }
    }

    /// How many items are still to come.
    pub fn remaining(&self) -> usize {
        match self {
            Self::Range { left, .. } => *left,
            Self::Items { items, position } => {
                items.values.borrow().len().saturating_sub(*position)
            }
            Self::Characters { text, offset } => text[*offset..].chars().count(),
            Self::Keys { position, count, .. } | Self::Rows { position, count, .. } => {
                count.saturating_sub(*position)
            }
            Self::Progress(pass) => pass.remaining(),
        }
    }

    /// Runs a loop over it, and then ends any bars of `progress`, however the loop ended.
    #[inline]
    pub fn drive<T>(
        mut self,
        interp: &mut Interp,
        run: impl FnOnce(&mut Interp, &mut Self) -> T,
    ) -> T {
        let outcome = run(interp, &mut self);
        self.finish(interp);
        outcome
    }

    #[inline]
    pub(super) fn finish(self, interp: &mut Interp) {
        if let Self::Progress(pass) = self {
            pass.finish(interp);
        }
    }
}

#[inline]
fn advance(position: &mut usize) -> usize {
    *position += 1;
    *position - 1
}

fn next_character(text: &str, offset: &mut usize) -> Option<Value> {
    let start = *offset;
    *offset += text[start..].chars().next()?.len_utf8();
    Some(Value::text(&text[start..*offset]))
}

impl Interp {
    pub(in crate::interp) fn iterate(&mut self, value: &Value) -> Result<Iter> {
        self.note_use(|uses| uses.whole(value));
        Ok(match value {
            Value::Range(range) => {
                Iter::Range { next: range.start, step: range.step, left: range.len() }
            }
            Value::List(items) | Value::Tuple(items) => {
                Iter::Items { items: items.clone(), position: 0 }
            }
            Value::Progress(progress) => Iter::Progress(Box::new(self.pass(progress)?)),
            Value::Text(text) => Iter::Characters { text: text.clone(), offset: 0 },
            Value::Dict(dict) => Iter::Keys { dict: dict.clone(), position: 0, count: dict.len() },
            Value::Tensor(tensor) if tensor.rank() > 0 => {
                let count = match tensor.dim(0).known() {
                    Some(count) => count,
                    None if self.building.is_empty() => {
                        let length = self.length(tensor, 0)?;
                        self.integer(&length, "a loop")? as usize
                    }
                    None => {
                        let error = error!(
                            "the number of rows in {} is not known until the call",
                            value.kind()
                        );
                        return Err(error.help("loops in a graph are written with `scan`"));
                    }
                };
                Iter::Rows { tensor: value.clone(), position: 0, count }
            }
            Value::Int(_) => {
                return Err(error!("an integer has no items to go through")
                    .help("to count up to it, use `range(...)`"));
            }
            _ => bail!("{} has no items to go through", value.kind()),
        })
    }

    pub(in crate::interp) fn items(&mut self, value: &Value) -> Result<Vec<Value>> {
        self.iterate(value)?.drive(self, |interp, iter| {
            let mut items = reserved(iter.remaining())?;
            while let Some(item) = iter.next(interp)? {
                interp.step()?;
                items.push(item);
            }
            Ok(items)
        })
    }

    pub(in crate::interp) fn extend_list(&mut self, list: &Rc<Items>, more: &Value) -> Result<()> {
        let more = self.items(more)?;
        self.script.trail.extending(list);
        list.values.borrow_mut().extend(more)
    }
}
