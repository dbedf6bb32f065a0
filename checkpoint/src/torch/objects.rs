//! Interprets a pickle's objects as tensors and settings.

use serde_json::Value;

use super::pickle::{Object, ObjectIndex, Pickle};

pub const REBUILD_TENSOR: &str = "_rebuild_tensor_v2";
pub const REBUILD_PARAMETER: &str = "_rebuild_parameter";
/// These limits bound the work on a corrupt pickle whose entries all refer to one large object.
const MAX_ENTRIES: usize = 1 << 16;
const MAX_DIMENSIONS: usize = 8;
const MAX_NAME_BYTES: usize = 1 << 12;
const MAX_WRAPPER_DEPTH: usize = 4;
const MAX_ATTRIBUTES: usize = 16;

/// A flat array stored outside the pickle.
pub struct Storage<'a> {
    pub key: &'a str,
    pub class: &'a str,
    pub element_count: usize,
}

/// A strided view of a storage.
pub struct TensorView<'a> {
    pub storage: Storage<'a>,
    pub offset: usize,
    pub shape: Vec<usize>,
    pub strides: Vec<usize>,
}

impl<'a> Pickle<'a> {
    pub fn as_view(&self, object: ObjectIndex) -> Option<TensorView<'a>> {
        let parameter = self.get_call_arguments(object, REBUILD_PARAMETER);
        let tensor = parameter.and_then(|arguments| arguments.first()).unwrap_or(&object);
        let arguments = self.get_call_arguments(*tensor, REBUILD_TENSOR)?;
        let &[storage, offset, shape, strides] = arguments.first_chunk()?;
        let (storage, offset) = (self.as_storage(&self.objects[storage])?, self.as_usize(offset)?);
        let (shape, strides) = (self.as_dimensions(shape)?, self.as_dimensions(strides)?);
        (shape.len() == strides.len()).then_some(TensorView { storage, offset, shape, strides })
    }

    pub fn as_storage(&self, object: &Object<'_>) -> Option<Storage<'a>> {
        let &Object::Persistent(persistent_id) = object else { return None };
        let &[_, class, key, _, length] = self.as_sequence(persistent_id)?.first_chunk()?;
        let Object::Global(_, class) = self.objects[class] else { return None };
        Some(Storage { key: self.as_text(key)?, class, element_count: self.as_usize(length)? })
    }

    /// Lists the string-keyed entries of a `dict`, an `argparse.Namespace` or an OmegaConf
    /// container.
    pub fn list_entries(
        &self,
        object: ObjectIndex,
    ) -> Option<impl Iterator<Item = (&'a str, ObjectIndex)>> {
        self.list_dictionary_entries(self.unwrap_instance(object), MAX_ENTRIES)
    }

    pub fn get_field(&self, object: ObjectIndex, key: &str) -> Option<ObjectIndex> {
        self.list_entries(object)?.find_map(|(name, value)| (name == key).then_some(value))
    }

    /// Converts an integer, a boolean, a string or a string-valued enum member to JSON.
    pub fn as_scalar(&self, object: ObjectIndex) -> Option<Value> {
        let object = self.unwrap_instance(object);
        match self.objects[object] {
            Object::Integer(integer) => Some(integer.into()),
            Object::Boolean(boolean) => Some(boolean.into()),
            Object::Call(_, arguments) => {
                self.as_text(*self.as_sequence(arguments)?.first()?).map(Value::from)
            }
            _ => self.as_text(object).map(Value::from),
        }
    }

    pub fn as_sequence(&self, object: ObjectIndex) -> Option<&[ObjectIndex]> {
        let Object::Sequence(items) = &self.objects[self.unwrap_instance(object)] else {
            return None;
        };
        (items.len() <= MAX_ENTRIES).then_some(items)
    }

    pub fn as_text(&self, object: ObjectIndex) -> Option<&'a str> {
        let Object::Text(text) = self.objects[object] else { return None };
        (text.len() <= MAX_NAME_BYTES).then_some(text)
    }

    /// Resolves an instance to its attribute dictionary, or an OmegaConf node to its value.
    fn unwrap_instance(&self, object: ObjectIndex) -> ObjectIndex {
        let inner = |outer: &ObjectIndex| {
            let Object::Call(..) = self.objects[*outer] else { return None };
            let state = *self.states.get(outer)?;
            let mut attributes =
                self.list_dictionary_entries(state, MAX_ATTRIBUTES).into_iter().flatten();
            let value = attributes.find(|(name, _)| ["_content", "_val"].contains(name));
            Some(value.map_or(state, |(_, value)| value))
        };
        std::iter::successors(Some(object), inner).take(MAX_WRAPPER_DEPTH).last().unwrap_or(object)
    }

    fn list_dictionary_entries(
        &self,
        object: ObjectIndex,
        max_entries: usize,
    ) -> Option<impl Iterator<Item = (&'a str, ObjectIndex)>> {
        let Object::Dictionary(items) = &self.objects[object] else { return None };
        let entries =
            items.chunks_exact(2).filter_map(|entry| Some((self.as_text(entry[0])?, entry[1])));
        (items.len() <= 2 * max_entries).then_some(entries)
    }

    fn get_call_arguments(&self, call: ObjectIndex, function: &str) -> Option<&[ObjectIndex]> {
        let Object::Call(callee, arguments) = self.objects[call] else { return None };
        let matches = matches!(self.objects[callee], Object::Global(_, name) if name == function);
        self.as_sequence(arguments).filter(|_| matches)
    }

    fn as_dimensions(&self, object: ObjectIndex) -> Option<Vec<usize>> {
        let items = self.as_sequence(object).filter(|items| items.len() <= MAX_DIMENSIONS)?;
        items.iter().map(|&item| self.as_usize(item)).collect()
    }

    fn as_usize(&self, object: ObjectIndex) -> Option<usize> {
        let Object::Integer(integer) = self.objects[object] else { return None };
        integer.try_into().ok()
    }
}
