mod arguments;
mod file;
mod lines;
mod paths;

pub use arguments::Arguments;

use anyhow::Result;
use sidetalk_eval::read_glossary;

pub fn run_command(arguments: Arguments) -> Result<()> {
    let path = arguments.glossary.as_deref();
    let glossary =
        path.map(|path| read_glossary(path, arguments.from, arguments.to)).transpose()?;
    match arguments.input.is_empty() {
        true => lines::translate_lines(&arguments, glossary.unwrap_or_default()),
        false => file::translate_files(&arguments, glossary.unwrap_or_default()),
    }
}
