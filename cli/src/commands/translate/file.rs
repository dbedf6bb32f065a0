//! Translation of the files that `--input` selects.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Read};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use sidetalk::{Glossary, Language, TranslationOptions, Translator};
use sidetalk_documents::{Document, DocumentError, Format, JobSettings, Summary, TranslationJob};
use sidetalk_terminal::{
    Output, OutputGuard, create_item_progress_bar, is_standard_stream, print_status,
};

use super::arguments::Arguments;
use super::paths::{FileTask, OutputPath, list_tasks};
use crate::input::describe_input;
use crate::model::resolve_language;
use crate::output::strip_control_characters;
use crate::translation::{explain_error, format_warnings};

/// The interval between progress messages when standard error is not a terminal.
const REPORT_INTERVAL: Duration = Duration::from_secs(5);

struct FileTranslator<'a> {
    arguments: &'a Arguments,
    translator: Translator,
    settings: JobSettings,
    guard: OutputGuard,
}

/// A file that fails does not stop the others.
pub fn translate_files(arguments: &Arguments, glossary: Glossary) -> Result<()> {
    let tasks = list_tasks(arguments)?;
    let (translator, options) = arguments.translation.create_translator()?;
    let Arguments { from, to, batch, .. } = *arguments;
    resolve_language(translator.model(), to)?;
    let options = TranslationOptions { context: arguments.context.unwrap_or_default(), ..options };
    let settings = JobSettings { from, to, batch_size: batch.get(), glossary, options };
    let inputs = tasks.iter().map(|task| &*task.input).chain(arguments.glossary.as_deref());
    let guard = arguments.translation.model.create_output_guard(&Vec::from_iter(inputs));
    let mut translator = FileTranslator { arguments, translator, settings, guard };
    if let [task] = &tasks[..] {
        return translator.translate_file(task);
    }
    let mut failure_count = 0;
    for task in &tasks {
        let Err(error) = translator.translate_file(task) else { continue };
        // Most JSON files in a directory are not chat exports.
        if task.root.is_some()
            && matches!(error.downcast_ref(), Some(DocumentError::NotTelegram(_)))
        {
            report_status(format!("skipped {}: not a Telegram export", task.input.display()));
        } else {
            report_status(format!("error: {error:#}"));
            failure_count += 1;
        }
    }
    ensure!(failure_count == 0, "{failure_count} of {} files were not translated", tasks.len());
    Ok(())
}

impl FileTranslator<'_> {
    fn translate_file(&mut self, task: &FileTask) -> Result<()> {
        let (name, output_path) = (describe_input(&task.input), task.output.as_path());
        let document =
            self.read_document(&task.input).with_context(|| format!("cannot read {name}"))?;
        // Open the output first, so that an invalid path fails before a long translation.
        let describe_write_error = || format!("cannot write {}", output_path.display());
        let output =
            self.create_output(task, document.format()).with_context(describe_write_error)?;

        let job =
            TranslationJob::new(vec![document], self.translator.model(), self.settings.clone());
        let job = job.map_err(|error| match self.settings.from {
            None => {
                anyhow!("{}; if {name} is in another language, set --from", explain_error(error))
            }
            Some(_) => explain_error(error),
        })?;
        let document =
            self.run_job(job).with_context(|| format!("cannot translate {name}"))?.remove(0);
        output.commit_contents(document.render_bytes()?).with_context(describe_write_error)?;

        for (number, warnings) in document.list_warnings() {
            let location = document.describe_location(number);
            report_status(format!("warning: {location}: {}", format_warnings(warnings)));
        }
        report_status(format_summary(&document, &name, self.settings.to));
        if let OutputPath::Beside(path) = &task.output {
            report_status(format!("wrote {}", path.display()));
        }
        Ok(())
    }

    fn read_document(&self, input: &Path) -> Result<Document> {
        let format = self.arguments.format.map_or_else(|| Format::from_path(input), Ok);
        let format = format.map_err(|error| match error {
            DocumentError::UnsupportedExtension(_) => {
                anyhow!("{error}; to override the extension, set --format")
            }
            _ => anyhow::Error::from(error),
        })?;
        let reader: Box<dyn Read> = if is_standard_stream(input) {
            Box::new(io::stdin())
        } else {
            format.check_size(input.metadata()?.len())?;
            Box::new(File::open(input)?)
        };
        // A pipe reports no size, so the read is bounded too.
        let mut bytes = Vec::new();
        reader.take(format.max_bytes() as u64 + 1).read_to_end(&mut bytes)?;
        Ok(Document::from_bytes(bytes, format, self.arguments.encoding)?)
    }

    fn create_output(&self, task: &FileTask, format: Format) -> Result<Output> {
        match &task.output {
            OutputPath::Explicit(path) => ensure!(
                !(format.is_binary() && is_standard_stream(path) && io::stdout().is_terminal()),
                "the document is binary, and standard output is a terminal; set --output"
            ),
            OutputPath::InDirectory(path) => path.parent().map_or(Ok(()), fs::create_dir_all)?,
            OutputPath::Beside(path) => {
                ensure!(
                    path.symlink_metadata().is_err(),
                    "the file exists; remove it, or set --output"
                );
            }
        }
        Ok(self
            .guard
            .clone()
            .with_sources(task.list_sources())
            .create_output(task.output.as_path())?)
    }

    fn run_job(&mut self, mut job: TranslationJob) -> Result<Vec<Document>> {
        let progress_bar = create_item_progress_bar("translating", job.get_progress().1);
        let mut last_report = Instant::now();
        while job.translate_batch(&mut self.translator).map_err(explain_error)? {
            let (translated_count, total_count) = job.get_progress();
            progress_bar.set_position(translated_count as u64);
            if progress_bar.is_hidden() && last_report.elapsed() >= REPORT_INTERVAL {
                print_status(format!("translating {translated_count}/{total_count}"));
                last_report = Instant::now();
            }
        }
        Ok(job.into_documents())
    }
}

fn format_summary(document: &Document, name: &str, to: Language) -> String {
    let summary @ Summary { total, translated, .. } = &document.summarize();
    let skipped = summary.describe_skipped().map(|reasons| format!("; skipped: {reasons}"));
    let from = document.language().filter(|(from, _)| from.primary() != to.primary());
    let from = from.map(|(from, _)| format!(" from {from}")).unwrap_or_default();
    let counts = match total {
        0 => format!("{name} has nothing to translate"),
        _ => format!("translated {translated}/{total} passages of {name}{from} to {to}"),
    };
    counts + &skipped.unwrap_or_default()
}

/// Prints `message`, which may quote a document or a file name.
fn report_status(message: String) {
    print_status(strip_control_characters(&message));
}
