//! Waiting for and cancelling a call.

use std::ffi::c_void;
use std::ptr;

use sidetalk_bindings::BlockingCall;

use crate::arguments::require_argument;
use crate::error::{ErrorSlot, Result};
use crate::update::{Update, allocate_update};

/// A queued or running translation or benchmark.
pub struct Call(pub BlockingCall);

impl Call {
    /// A negative `timeout_ms` waits without a limit.
    pub fn wait_for_update(&self, timeout_ms: i32) -> Result<*mut Update> {
        let event = self.0.wait_for_event(timeout_ms.try_into().unwrap_or(u64::MAX))?;
        event.as_ref().map_or(Ok(ptr::null_mut()), allocate_update)
    }
}

/// Returns the next update. A slow reader skips partial updates, but never the final one.
///
/// After `timeout_ms` it returns NULL without an error. 0 polls, and -1 waits without a limit.
#[unsafe(no_mangle)]
pub extern "C" fn sidetalk_call_wait(
    call: Option<&Call>,
    timeout_ms: i32,
    error: ErrorSlot,
) -> *mut Update {
    error.capture_error(|| require_argument(call, "call")?.wait_for_update(timeout_ms))
}

/// Sets a function that is called whenever an update or an error is ready, or removes it if NULL.
///
/// `notifier` runs on any thread, and must not block or call sidetalk. It should wake an event
/// loop, which then polls `sidetalk_call_wait`. It is not called after `sidetalk_call_free`.
#[unsafe(no_mangle)]
pub extern "C" fn sidetalk_call_set_notifier(
    call: Option<&Call>,
    notifier: Option<extern "C" fn(user_data: *mut c_void)>,
    user_data: *mut c_void,
) {
    // An address is `Send`, and only the caller dereferences it.
    let address = user_data.expose_provenance();
    if let Some(call) = call {
        call.0.set_notifier(notifier.map(|notifier| {
            Box::new(move || notifier(ptr::with_exposed_provenance_mut(address))) as Box<_>
        }));
    }
}

/// Cancels a call. Unless it has finished, `sidetalk_call_wait` fails with `CANCELLED`.
#[unsafe(no_mangle)]
pub extern "C" fn sidetalk_call_cancel(call: Option<&Call>) {
    call.inspect(|call| call.0.cancel());
}

/// Frees a call, and cancels it if it has not finished.
#[unsafe(no_mangle)]
pub extern "C" fn sidetalk_call_free(call: Option<Box<Call>>) {
    call.inspect(|call| call.0.set_notifier(None));
}
