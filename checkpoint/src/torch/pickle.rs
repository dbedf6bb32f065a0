//! Parses a pickle into an object graph. Imports and calls are recorded, never executed.

use std::collections::HashMap;

/// An index into [`Pickle::objects`]. Indices represent sharing, cycles and deep nesting without
/// copies or recursion.
pub type ObjectIndex = usize;

#[derive(Debug)]
pub enum Object<'a> {
    Integer(i64),
    Boolean(bool),
    Text(&'a str),
    /// A tuple, list or set.
    Sequence(Vec<ObjectIndex>),
    /// Alternating keys and values.
    Dictionary(Vec<ObjectIndex>),
    /// A module name and an attribute name.
    Global(&'a str, &'a str),
    /// A callable and its argument tuple.
    Call(ObjectIndex, ObjectIndex),
    /// A persistent id, which refers to data outside the pickle.
    Persistent(ObjectIndex),
    /// An ignored value, such as `None`.
    Other,
}

pub struct Pickle<'a> {
    pub objects: Vec<Object<'a>>,
    pub root: ObjectIndex,
    /// The state that BUILD assigns to each instance.
    pub states: HashMap<ObjectIndex, ObjectIndex>,
}

/// Takes a module name and an attribute name, and returns whether that global is allowed.
pub type GlobalFilter = fn(&str, &str) -> bool;

const CORRUPT_MESSAGE: &str = "the pickle is corrupt";
/// Several times the object count of the largest training checkpoints.
const MAX_OBJECTS: usize = 1 << 22;
const ORDERED_DICTIONARY: (&str, &str) = ("collections", "OrderedDict");

impl<'a> Pickle<'a> {
    /// Parses one pickle and advances `input` past it. Fails on any global except `OrderedDict` and
    /// those that `is_allowed` accepts.
    pub fn parse(input: &mut &'a [u8], is_allowed: GlobalFilter) -> Result<Self, String> {
        let mut unpickler = Unpickler { input, ..Unpickler::default() };
        loop {
            let [opcode] = unpickler.read_array().ok_or(CORRUPT_MESSAGE)?;
            if opcode == b'.' {
                let root = unpickler.stack.pop().ok_or(CORRUPT_MESSAGE)?;
                *input = unpickler.input;
                return Ok(Self { root, objects: unpickler.objects, states: unpickler.states });
            }
            let result = unpickler.execute_opcode(opcode);
            result.ok_or_else(|| format!("{CORRUPT_MESSAGE} at the opcode {opcode:#04x}"))?;
            if unpickler.objects.len().max(unpickler.stack.len()) > MAX_OBJECTS {
                return Err(format!("the pickle has more than {MAX_OBJECTS} objects"));
            }
            if let Some(&Object::Global(module, name)) = unpickler.objects.last()
                && (module, name) != ORDERED_DICTIONARY
                && !is_allowed(module, name)
            {
                let global = format!("{module}.{name}");
                return Err(format!("the pickle uses the disallowed global {global:.80?}"));
            }
        }
    }
}

#[derive(Default)]
struct Unpickler<'a> {
    input: &'a [u8],
    objects: Vec<Object<'a>>,
    stack: Vec<ObjectIndex>,
    /// The stack length at each pending MARK.
    marks: Vec<usize>,
    memo: HashMap<usize, ObjectIndex>,
    states: HashMap<ObjectIndex, ObjectIndex>,
}

impl<'a> Unpickler<'a> {
    /// Executes one opcode of protocols 2 to 5. The comments give the `pickletools` names.
    fn execute_opcode(&mut self, opcode: u8) -> Option<()> {
        match opcode {
            0x80 => _ = self.read_bytes(1)?,           // PROTO
            0x95 => _ = self.read_bytes(8)?,           // FRAME
            b'(' => self.marks.push(self.stack.len()), // MARK
            b'q' => self.store_memo(Some(1))?,         // BINPUT
            b'r' => self.store_memo(Some(4))?,         // LONG_BINPUT
            0x94 => self.store_memo(None)?,            // MEMOIZE
            b'h' => self.load_memo(1)?,                // BINGET
            b'j' => self.load_memo(4)?,                // LONG_BINGET
            b'a' => self.pop_items(1).and_then(|items| self.append_items(items))?, // APPEND
            b's' => self.pop_items(2).and_then(|items| self.append_items(items))?, // SETITEM
            // APPENDS, SETITEMS, ADDITEMS
            b'e' | b'u' | 0x90 => self.pop_to_mark().and_then(|items| self.append_items(items))?,
            b'b' => self.assign_state()?, // BUILD
            _ => {
                let object = self.create_object(opcode)?;
                self.stack.push(self.objects.len());
                self.objects.push(object);
            }
        }
        Some(())
    }

    /// Executes an opcode that creates an object.
    fn create_object(&mut self, opcode: u8) -> Option<Object<'a>> {
        Some(match opcode {
            b'N' => Object::Other,                                                  // NONE
            0x88 | 0x89 => Object::Boolean(opcode == 0x88), // NEWTRUE, NEWFALSE
            b'C' => self.read_prefixed(1).map(|_| Object::Other)?, // SHORT_BINBYTES
            b'B' => self.read_prefixed(4).map(|_| Object::Other)?, // BINBYTES
            b'G' => self.read_bytes(8).map(|_| Object::Other)?, // BINFLOAT
            b'K' => Object::Integer(self.read_uint(1)? as i64), // BININT1
            b'M' => Object::Integer(self.read_uint(2)? as i64), // BININT2
            b'J' => Object::Integer(i32::from_le_bytes(self.read_array()?).into()), // BININT
            0x8a => self.read_long()?,                      // LONG1
            0x8c => Object::Text(self.read_string(1)?),     // SHORT_BINUNICODE
            b'X' => Object::Text(self.read_string(4)?),     // BINUNICODE
            b')' | b']' | 0x8f => Object::Sequence(Vec::new()), // EMPTY_TUPLE, _LIST, _SET
            b't' => Object::Sequence(self.pop_to_mark()?),  // TUPLE
            0x85..=0x87 => Object::Sequence(self.pop_items(usize::from(opcode - 0x84))?), // TUPLE1 to 3
            b'}' => Object::Dictionary(Vec::new()), // EMPTY_DICT
            b'c' | b'i' => Object::Global(self.read_line()?, self.read_line()?), // GLOBAL, INST
            0x93 => self.pop_global()?,             // STACK_GLOBAL
            b'Q' => Object::Persistent(self.stack.pop()?), // BINPERSID
            b'R' | 0x81 => self.pop_call()?,        // REDUCE, NEWOBJ
            _ => return None,
        })
    }

    fn pop_global(&mut self) -> Option<Object<'a>> {
        let (name, module) = (self.stack.pop()?, self.stack.pop()?);
        match (&self.objects[module], &self.objects[name]) {
            (Object::Text(module), Object::Text(name)) => Some(Object::Global(module, name)),
            _ => None,
        }
    }

    fn pop_call(&mut self) -> Option<Object<'a>> {
        let (arguments, function) = (self.stack.pop()?, self.stack.pop()?);
        Some(match self.objects[function] {
            Object::Global(module, name) if (module, name) == ORDERED_DICTIONARY => {
                Object::Dictionary(Vec::new())
            }
            _ => Object::Call(function, arguments),
        })
    }

    fn append_items(&mut self, items: Vec<ObjectIndex>) -> Option<()> {
        match &mut self.objects[*self.stack.last()?] {
            Object::Sequence(content) | Object::Dictionary(content) => content.extend(items),
            // An instance of a `list` or `dict` subclass.
            Object::Call(..) => {}
            _ => return None,
        }
        Some(())
    }

    fn assign_state(&mut self) -> Option<()> {
        let state = self.stack.pop()?;
        self.states.insert(*self.stack.last()?, state);
        Some(())
    }

    /// Without `key_size`, the key is the next free index.
    fn store_memo(&mut self, key_size: Option<usize>) -> Option<()> {
        let key = key_size.map_or(Some(self.memo.len()), |size| self.read_uint(size))?;
        self.memo.insert(key, *self.stack.last()?);
        Some(())
    }

    fn load_memo(&mut self, key_size: usize) -> Option<()> {
        let key = self.read_uint(key_size)?;
        self.stack.push(*self.memo.get(&key)?);
        Some(())
    }

    fn pop_items(&mut self, count: usize) -> Option<Vec<ObjectIndex>> {
        Some(self.stack.split_off(self.stack.len().checked_sub(count)?))
    }

    fn pop_to_mark(&mut self) -> Option<Vec<ObjectIndex>> {
        let count = self.stack.len().checked_sub(self.marks.pop()?)?;
        self.pop_items(count)
    }

    fn read_bytes(&mut self, length: usize) -> Option<&'a [u8]> {
        self.input.split_off(..length)
    }

    fn read_array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.read_bytes(N)?.try_into().ok()
    }

    fn read_uint(&mut self, size: usize) -> Option<usize> {
        let bytes = self.read_bytes(size)?;
        Some(bytes.iter().rfold(0, |number, &byte| number << 8 | usize::from(byte)))
    }

    fn read_prefixed(&mut self, prefix_size: usize) -> Option<&'a [u8]> {
        let length = self.read_uint(prefix_size)?;
        self.read_bytes(length)
    }

    fn read_long(&mut self) -> Option<Object<'a>> {
        let bytes = self.read_prefixed(1)?;
        let sign = if bytes.last().is_some_and(|&last| last >= 0x80) { -1 } else { 0 };
        let integer = bytes.iter().rfold(sign, |number, &byte| number << 8 | i64::from(byte));
        Some(if bytes.len() <= size_of::<i64>() { Object::Integer(integer) } else { Object::Other })
    }

    fn read_string(&mut self, prefix_size: usize) -> Option<&'a str> {
        str::from_utf8(self.read_prefixed(prefix_size)?).ok()
    }

    fn read_line(&mut self) -> Option<&'a str> {
        let length = self.input.iter().position(|&byte| byte == b'\n')?;
        str::from_utf8(&self.read_bytes(length + 1)?[..length]).ok()
    }
}
