//! Tables that keep their entries in the order of insertion.

use std::cell::RefCell;
use std::rc::Rc;

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use crate::array::{DType, Number, check_available};
use crate::diagnostic::{Diagnostic, Result, bail, error, nearest};
use crate::interp::Interp;
use crate::interp::call::Arguments;
use crate::interp::text::quote;
use crate::interp::value::{Value, nested};
use crate::stack::deeper;

/// Numbers that are equal have one key: `1`, `1.0` and `True`.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    None,
    Int(i64),
    FloatBits(u64),
    DType(DType),
    Text(Rc<str>),
    Tuple(Vec<Key>),
}

/// The integer that a number equals, if there is one.
pub(super) fn exact_integer(number: Number) -> Option<i64> {
    match number {
        Number::Float(x) => (x.fract() == 0.0 && (i64::MIN as f64..i64::MAX as f64).contains(&x))
            .then_some(x as i64),
        _ => Some(number.to()),
    }
}

impl Key {
    fn of(value: &Value, depth: usize) -> Result<Self> {
        if let Some(number) = value.number() {
            return Ok(exact_integer(number)
                .map_or_else(|| Self::FloatBits(number.to::<f64>().to_bits()), Self::Int));
        }
        Ok(match value {
            Value::None => Self::None,
            Value::DType(dtype) => Self::DType(*dtype),
            Value::Text(text) => Self::Text(text.clone()),
            Value::Tuple(items) => {
                let items = items.values.borrow();
                Self::Tuple(
                    items
                        .iter()
                        .map(|item| Self::of(item, nested(depth)?))
                        .collect::<Result<_>>()?,
                )
            }
            _ => {
                let error = error!("{} cannot be the key of a dict", value.kind());
                return Err(
                    error.help("keys are strings, numbers, dtypes, `None` and tuples of them")
                );
            }
        })
    }
}

/// Each entry keeps its key as it was first written, beside its value.
#[derive(Clone, Default)]
pub struct Dict(RefCell<IndexMap<Key, (Value, Value), RandomState>>);

impl Drop for Dict {
    fn drop(&mut self) {
        deeper(|| self.0.get_mut().clear());
    }
}

impl Dict {
    pub fn from_names(entries: Vec<(Rc<str>, Value)>) -> Self {
        let entries = entries
            .into_iter()
            .map(|(name, value)| (Key::Text(name.clone()), (Value::Text(name), value)));
        Self(RefCell::new(entries.collect()))
    }

    pub fn len(&self) -> usize {
        self.0.borrow().len()
    }

    pub fn keys(&self) -> Vec<Value> {
        self.0.borrow().values().map(|(key, _)| key.clone()).collect()
    }

    pub fn values(&self) -> Vec<Value> {
        self.0.borrow().values().map(|(_, value)| value.clone()).collect()
    }

    /// `visit` must not change the dict.
    pub fn each_value(&self, mut visit: impl FnMut(&Value)) {
        self.0.borrow().values().for_each(|(_, value)| visit(value));
    }

    /// `change` must not reach the dict.
    pub fn change_values(&self, change: impl FnMut(&mut Value) -> Result<()>) -> Result<()> {
        self.0.borrow_mut().values_mut().map(|(_, value)| value).try_for_each(change)
    }

    pub fn value_at(&self, position: usize) -> Option<Value> {
        self.0.borrow().get_index(position).map(|(_, (_, value))| value.clone())
    }

    pub fn swap(&self, other: &Self) {
        self.0.swap(&other.0);
    }

    pub fn entries(&self) -> Vec<(Value, Value)> {
        self.0.borrow().values().cloned().collect()
    }

    /// The same keys, with these values in their order.
    pub fn with_values(&self, values: Vec<Value>) -> Self {
        let entries = self.0.borrow();
        let entries = entries
            .iter()
            .zip(values)
            .map(|((key, (written, _)), value)| (key.clone(), (written.clone(), value)));
        Self(RefCell::new(entries.collect()))
    }

    pub fn named(&self, name: &str) -> Option<Value> {
        self.lookup(&Key::Text(name.into()))
    }

    fn lookup(&self, key: &Key) -> Option<Value> {
        self.0.borrow().get(key).map(|(_, value)| value.clone())
    }

    pub fn get(&self, key: &Value) -> Result<Option<Value>> {
        Ok(self.lookup(&Key::of(key, 0)?))
    }

    pub(super) fn key_at(&self, position: usize) -> Option<Value> {
        self.0.borrow().get_index(position).map(|(_, (key, _))| key.clone())
    }

    pub fn insert(&self, key: &Value, value: Value) -> Result<()> {
        let (hashed, mut entries) = (Key::of(key, 0)?, self.0.borrow_mut());
        if entries.len() == entries.capacity() {
            check_available(entries.len().saturating_mul(3 * size_of::<(Key, Value, Value)>()))?;
        }
        entries.entry(hashed).or_insert_with(|| (key.clone(), Value::None)).1 = value;
        Ok(())
    }

    pub(super) fn remove(&self, key: &Value) -> Result<Option<Value>> {
        let key = Key::of(key, 0)?;
        Ok(self.0.borrow_mut().shift_remove(&key).map(|(_, value)| value))
    }

    pub(super) fn clear(&self) {
        self.0.take();
    }
}

impl Interp {
    /// Adds the entries of a dict or a list of pairs, and then the keywords.
    pub(in crate::interp) fn update_dict(
        &mut self,
        dict: &Dict,
        arguments: Arguments,
    ) -> Result<()> {
        match &arguments.positional[..] {
            [] => {}
            [Value::Dict(other)] => {
                other.entries().into_iter().try_for_each(|(key, value)| dict.insert(&key, value))?
            }
            [pairs] => {
                for pair in self.items(pairs)? {
                    match &self.items(&pair)?[..] {
                        [key, value] => dict.insert(key, value.clone())?,
                        other => bail!(
                            "an entry of a dict is a key and a value, but this has length {}",
                            other.len()
                        ),
                    }
                }
            }
            many => bail!(
                "a dict takes its entries from one dict or list of pairs, not from {}",
                many.len()
            ),
        }
        arguments
            .keywords
            .into_iter()
            .try_for_each(|(name, value)| dict.insert(&Value::Text(name), value))
    }

    #[cold]
    pub(super) fn missing_key(&mut self, dict: &Dict, key: &Value) -> Diagnostic {
        const SHOWN: usize = 12;
        let mut text = |key: &Value| self.repr(key).unwrap_or_else(|_| key.kind());
        let error = error!("this dict has no key {}", text(key));
        let keys: Vec<_> =
            (0..SHOWN).filter_map(|position| dict.key_at(position)).map(|key| text(&key)).collect();
        let error = match dict.len() {
            0 => error.help("it is empty"),
            count => error.help(format!(
                "its keys are {}{}",
                keys.join(", "),
                if count > SHOWN { ", ..." } else { "" }
            )),
        };
        let Value::Text(word) = key else { return error };
        let names = dict.keys().into_iter().filter_map(|key| key.as_text("a key").ok().cloned());
        match nearest(word, names) {
            Some(near) => error.help(format!("did you mean {}?", quote(&near))),
            None => error,
        }
    }
}
