//! Views and comparisons, as JSON.

use std::ffi::{CString, c_char};

use wavetap::{Error, answer, c_text, place, read_text, wavetap_status};
use wavetap_api::{Comparison, Reader, View, report};

use crate::results::{HELD, wavetap_results};

/// Gives the JSON that `wavetap report` gives for `view`, such as "summary" or "loops".
///
/// Free it with `wavetap_text_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavetap_results_view(
    results: wavetap_results,
    view: *const c_char,
    json: *mut *mut c_char,
) -> wavetap_status {
    answer(|| {
        // SAFETY: the header asks for null or valid pointers, here and in all that follows.
        let (name, json) = unsafe { (read_text(view), place(json)?) };
        let name = name.ok_or(Error::Argument("the view's name is null"))?;
        let view = name.parse::<View>().map_err(|error| Error::Text(error.to_string()))?;
        let held = HELD.get(results)?;
        let text = view.json(&Reader::of_capture(&held.capture)).map_err(to_error)?;
        *json = c_text(&text).into_raw();
        Ok(())
    })
}

/// Gives the JSON that `wavetap diff` gives. Its `regression` is true if a kernel slowed by more
/// than `fail_above` percent; a negative number sets no limit.
///
/// Free it with `wavetap_text_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavetap_results_diff(
    before: wavetap_results,
    after: wavetap_results,
    fail_above: f64,
    json: *mut *mut c_char,
) -> wavetap_status {
    answer(|| {
        // SAFETY: as in `wavetap_results_view`.
        let json = unsafe { place(json) }?;
        if fail_above.is_nan() {
            return Err(Error::Argument("fail_above is not a number"));
        }
        let (before, after) = (HELD.get(before)?, HELD.get(after)?);
        let comparison = Comparison::new(
            &Reader::of_capture(&before.capture),
            &Reader::of_capture(&after.capture),
            (fail_above >= 0.0).then_some(fail_above),
        );
        *json = c_text(&comparison.map_err(to_error)?.json()).into_raw();
        Ok(())
    })
}

/// Frees the JSON of a view or a comparison. Null is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavetap_text_free(text: *mut c_char) {
    if !text.is_null() {
        // SAFETY: the text is one that this library gave, by `CString::into_raw`.
        drop(unsafe { CString::from_raw(text) });
    }
}

fn to_error(error: report::Error) -> Error {
    match error {
        report::Error::Unsuitable(why) => Error::Argument(why),
        other => Error::File(other.to_string()),
    }
}
