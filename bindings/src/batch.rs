//! Translation of independent texts, outside any conversation.

use std::sync::Mutex;

use sidetalk::{Language, Translator};

use crate::error::{Result, SidetalkError};
use crate::message::JobOptions;
use crate::queue::{Execution, Job};
use crate::sync::lock_mutex;
use crate::translation::{BatchListener, Translation};

/// The number of translations that are decoded together, which bounds the working memory.
const BATCH_SIZE: usize = 32;

pub(crate) struct BatchJob {
    /// Each text with its index, sorted by length so that the rows of a batch finish together.
    texts: Vec<(usize, String)>,
    from: Option<Language>,
    targets: Vec<Language>,
    options: JobOptions,
    /// The results for a prefix of `texts`. A preempted job resumes after them.
    results: Mutex<Vec<(usize, Vec<Translation>)>>,
    listener: Box<dyn BatchListener>,
}

impl BatchJob {
    /// `targets` must not be empty.
    pub fn new(
        texts: Vec<String>,
        from: Option<Language>,
        targets: Vec<Language>,
        options: JobOptions,
        listener: Box<dyn BatchListener>,
    ) -> Self {
        let mut texts = Vec::from_iter(texts.into_iter().enumerate());
        texts.sort_by_key(|(_, text)| text.len());
        Self { texts, from, targets, options, results: Mutex::default(), listener }
    }
}

impl Job for BatchJob {
    fn is_backfill(&self) -> bool {
        self.options.is_backfill
    }

    fn run(&self, translator: &mut Translator, execution: &Execution<'_>) -> Result<()> {
        let options = self.options.attach_interrupt(&execution.cancel_handle);
        let mut results = lock_mutex(&self.results);
        for chunk in self.texts[results.len()..].chunks(BATCH_SIZE.div_ceil(self.targets.len())) {
            let texts = Vec::from_iter(chunk.iter().map(|(_, text)| text.as_str()));
            let rows = translator.translate_batch(&texts, self.from, &self.targets, &options)?;
            for ((index, text), row) in chunk.iter().zip(rows) {
                results.push((*index, Translation::convert_all(row, text)));
            }
        }
        if execution.claim_job() {
            results.sort_by_key(|&(index, _)| index);
            self.listener.on_translations(results.drain(..).flat_map(|(_, row)| row).collect());
        }
        Ok(())
    }

    fn report_error(&self, error: SidetalkError) {
        self.listener.on_error(error);
    }
}
