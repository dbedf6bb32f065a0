//! The C API, which converts arguments and results for `sidetalk-bindings`.
//!
//! Only C can construct the pointer types in [`arguments`] and [`error`]. Their validity is the
//! contract in the header's preamble, which makes the exported functions safe to define.

#![allow(unsafe_code, reason = "every function is exported without name mangling")]

mod arguments;
mod call;
mod conversation;
mod error;
mod strings;
mod translator;
mod update;

// The Python wheel calls the uniffi functions of this library.
sidetalk_bindings::uniffi_reexport_scaffolding!();
