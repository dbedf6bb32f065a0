//! Recipes: the model, its context layout, the corpora and the training stages.

mod context;
mod definition;
mod model_source;
mod stage;
mod teacher;

pub use context::{ContextRecipe, LayoutKind};
pub(crate) use definition::read_toml;
pub use definition::{Corpora, ModelRecipe, NewModelRecipe, Recipe};
pub use model_source::ModelSource;
pub use stage::{DataSource, Schedule, Stage};
pub use teacher::{MonolingualCorpus, TeacherRecipe};
