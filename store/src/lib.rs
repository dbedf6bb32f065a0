//! The models that sidetalk's commands know by name: the starter, the catalog and pulled models.

#![expect(missing_docs, reason = "self-explanatory internal items have no doc comment")]

mod lookup;
mod origin;
mod store;

pub mod catalog;

pub use lookup::{ModelLocation, open_model};
pub use origin::Origin;
pub use store::Store;
