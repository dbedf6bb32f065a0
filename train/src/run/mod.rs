//! Runs or resumes a recipe, stage by stage.

mod event;
mod history;
mod identity;
mod plot;
mod stage;
mod state;
mod store;
mod tensorboard;
mod trainer;

pub use event::Event;
pub use trainer::{read_loss_endpoints, train, train_and_review};
