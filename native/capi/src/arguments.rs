//! Takes values from C, and makes text for it.

use std::ffi::{CStr, CString, c_char};
use std::mem::MaybeUninit;
use std::sync::Arc;

use ochre_core::protocol::Definition;
use ochre_core::skipping::{Filter, Predicate};
use ochre_core::{Error, ErrorClass, Result};

/// Text that the caller owns. It is read only during the call.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct OchreText(pub(crate) *const c_char);

impl OchreText {
    pub(crate) fn optional(&self, name: &str) -> Result<Option<&str>> {
        // SAFETY: values that are read come from C, which keeps the string alive during the call.
        let text = (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) });
        text.map(CStr::to_str).transpose().map_err(|_| Error::misuse(format!("`{name}` is not UTF-8.")))
    }

    pub(crate) fn required(&self, name: &str) -> Result<&str> {
        required(self.optional(name)?, name)
    }

    pub(crate) fn filter(&self, table: &Arc<Definition>) -> Result<Option<Filter>> {
        self.optional("predicate")?.map(|text| Predicate::parse(text, table).map(Filter::from)).transpose()
    }
}

pub fn required<T>(argument: Option<T>, name: &str) -> Result<T> {
    argument.ok_or_else(|| Error::misuse(format!("`{name}` is NULL.")))
}

/// Sets a result to its value on failure, and returns it to be set again on success.
pub fn output<'a, T>(place: Option<&'a mut MaybeUninit<T>>, on_failure: T, name: &str) -> Result<&'a mut T> {
    Ok(required(place, name)?.write(on_failure))
}

/// # Safety
/// Unless it is null, `first` points at `count` values that outlive `'a`.
pub unsafe fn array<'a, T>(first: *const T, count: usize, name: &str) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    required((!first.is_null()).then_some(()), name)?;
    // SAFETY: not null, and the rest is the caller's promise.
    Ok(unsafe { std::slice::from_raw_parts(first, count) })
}

pub fn to_c(text: &str) -> Result<CString> {
    CString::new(text)
        .map_err(|_| Error::unsupported(ErrorClass::OCHRE_UNSUPPORTED, format!("C cannot hold the NUL in {text:?}.")))
}

/// Strings and the array of pointers to them. Moving it moves neither.
#[derive(Default)]
pub struct TextArray {
    _owned: Vec<Option<CString>>,
    pub pointers: Vec<*const c_char>,
}

impl TextArray {
    pub fn new<'a>(texts: impl Iterator<Item = Option<&'a str>>) -> Result<Self> {
        let owned: Vec<_> = texts.map(|text| text.map(to_c).transpose()).collect::<Result<_>>()?;
        let pointers = owned.iter().map(|text| text.as_deref().map_or(std::ptr::null(), CStr::as_ptr)).collect();
        Ok(Self { _owned: owned, pointers })
    }
}
