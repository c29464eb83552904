//! Values on their way into and out of a database.

use anyhow::{Context, Result};
use jiff::Timestamp;

use crate::model::{HoldId, HoldState, NoteKind, RunId, TaskId, TaskState};

#[derive(Clone, Copy, Debug)]
pub(super) enum Value<'a> {
    Null,
    /// Also a boolean, or a time in milliseconds since 1970.
    Int(i64),
    Text(&'a str),
    Bytes(&'a [u8]),
}

impl<'a> Value<'a> {
    pub fn int(self) -> Option<i64> {
        match self {
            Self::Int(number) => Some(number),
            _ => None,
        }
    }

    pub fn text(self) -> Option<&'a str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn bytes(self) -> Option<&'a [u8]> {
        match self {
            Self::Bytes(bytes) => Some(bytes),
            _ => None,
        }
    }
}

pub(super) trait ToValue {
    fn to_value(&self) -> Value<'_>;
}

macro_rules! to_value {
    ($($($kind:ty),+ => |$it:ident| $value:expr;)+) => {$($(
        impl ToValue for $kind {
            fn to_value(&self) -> Value<'_> {
                let $it = self;
                $value
            }
        }
    )+)+};
}

to_value! {
    i64 => |number| Value::Int(*number);
    u64 => |number| Value::Int(number.cast_signed());
    bool, u16, u32 => |number| Value::Int(i64::from(*number));
    Timestamp => |time| Value::Int(time.as_millisecond());
    str, String, std::sync::Arc<str>, std::borrow::Cow<'_, str> => |text| Value::Text(text);
    RunId, HoldId, TaskId => |id| Value::Text(id.as_str());
    HoldState, TaskState, NoteKind => |word| Value::Text(word.into());
    [u8], [u8; 32], Vec<u8> => |bytes| Value::Bytes(bytes);
}

impl<T: ToValue + ?Sized> ToValue for &T {
    fn to_value(&self) -> Value<'_> {
        T::to_value(self)
    }
}

impl<T: ToValue> ToValue for Option<T> {
    fn to_value(&self) -> Value<'_> {
        self.as_ref().map_or(Value::Null, T::to_value)
    }
}

pub(super) trait FromValue<'a>: Sized {
    fn from_value(value: Value<'a>) -> Option<Self>;
}

macro_rules! from_value {
    ($($($kind:ty),+ => |$it:ident| $read:expr;)+) => {$($(
        impl<'a> FromValue<'a> for $kind {
            fn from_value($it: Value<'a>) -> Option<Self> {
                $read
            }
        }
    )+)+};
}

from_value! {
    i64 => |value| value.int();
    u16, u64 => |value| value.int()?.try_into().ok();
    bool => |value| Some(value.int()? != 0);
    Timestamp => |value| Timestamp::from_millisecond(value.int()?).ok();
    &'a str => |value| value.text();
    String, RunId, HoldId, TaskId => |value| value.text().map(Self::from);
    HoldState, TaskState, NoteKind => |value| value.text()?.parse().ok();
    Vec<u8> => |value| value.bytes().map(Self::from);
    [u8; 32] => |value| value.bytes()?.try_into().ok();
}

impl<'a, T: FromValue<'a>> FromValue<'a> for Option<T> {
    fn from_value(value: Value<'a>) -> Option<Self> {
        match value {
            Value::Null => Some(None),
            value => T::from_value(value).map(Some),
        }
    }
}

pub(super) struct Row<'a> {
    pub names: &'a [&'a str],
    pub values: &'a [Value<'a>],
}

impl<'a> Row<'a> {
    pub fn get<T: FromValue<'a>>(&self, column: &str) -> Result<T> {
        let position = self.names.iter().position(|name| *name == column);
        position
            .and_then(|position| T::from_value(*self.values.get(position)?))
            .with_context(|| format!("a value in the store's column `{column}` is damaged"))
    }
}
