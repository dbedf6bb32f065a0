//! Contrastive test sets, in which a model must score the correct translation highest.

mod pronouns;

use std::collections::BTreeMap;
use std::iter::zip;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use sidetalk::Language;

use crate::corpus::dialogue::parse_languages;
use crate::file::{ReadError, check_line_counts, parse_json, read_lines, read_text};
use crate::metrics::compute_accuracy;

const CONTRAPRO_FILES: [&str; 3] = ["en.txt", "de.txt", "sentence_groups.txt"];

/// A set of contrastive groups for one translation direction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ContrastiveSet {
    /// The source language.
    pub from: Language,
    /// The target language.
    pub to: Language,
    /// The groups. Never empty.
    pub groups: Vec<ContrastiveGroup>,
}

/// A source sentence with one correct and at least one incorrect translation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ContrastiveGroup {
    /// The preceding sentences with their reference translations, oldest first.
    pub context: Vec<(String, String)>,
    /// The source sentence.
    pub source: String,
    /// The candidate translations. The first is correct.
    pub targets: Vec<String>,
    /// The distance in sentences to the disambiguating context, if annotated.
    pub distance: Option<usize>,
}

/// Whether the first of `scores` is strictly greater than all others.
pub fn is_correct(scores: &[f32]) -> bool {
    scores.split_first().is_some_and(|(first, others)| others.iter().all(|other| first > other))
}

#[derive(Deserialize)]
struct VoitaGroup {
    src: String,
    dst: Vec<String>,
    true_ind: usize,
    ctx_dist: Option<usize>,
}

impl ContrastiveSet {
    /// Reads ContraPro if `path` is a directory, and a set of Voita et al. otherwise.
    pub fn read(path: &Path) -> Result<Self, ReadError> {
        if path.is_dir() { Self::read_contrapro(path) } else { Self::read_voita(path) }
    }

    /// Lists the files that [`read`](Self::read) reads for `path`.
    pub fn list_files(path: &Path) -> Vec<PathBuf> {
        if path.is_dir() {
            CONTRAPRO_FILES.map(|name| path.join(name)).into()
        } else {
            vec![path.into()]
        }
    }

    /// Reads a `directory` that contains `en.txt`, `de.txt` and `sentence_groups.txt`.
    pub fn read_contrapro(directory: &Path) -> Result<Self, ReadError> {
        let [source_path, target_path, offsets_path] =
            CONTRAPRO_FILES.map(|name| directory.join(name));
        let (sources, targets) = (read_lines(&source_path)?, read_lines(&target_path)?);
        check_line_counts((&source_path, sources.len()), (&target_path, targets.len()))?;

        let (mut groups, mut start) = (Vec::new(), 0);
        for (line, line_number) in read_lines(&offsets_path)?.iter().zip(1..) {
            let end = match line.parse() {
                Ok(0) if line_number == 1 => continue,
                Ok(end) if (start + 1..=sources.len()).contains(&end) => end,
                _ => {
                    let reason =
                        format!("offset {line:?} is not in {}..={}", start + 1, sources.len());
                    return Err(ReadError::at_line(&offsets_path, line_number, reason));
                }
            };
            let group = ContrastiveGroup::parse(&sources[start], &targets[start..end], "<SEP>");
            let to_error = |reason| ReadError::at_line(&target_path, start + 1, reason);
            groups.push(group.map_err(to_error)?);
            start = end;
        }
        if start < sources.len() {
            return Err(ReadError::at_line(&source_path, start + 1, "this line is in no group"));
        }
        Self::try_new(directory, ["en", "de"], groups)
    }

    /// Reads one of the JSON files of Voita et al.'s English-Russian consistency sets.
    pub fn read_voita(path: &Path) -> Result<Self, ReadError> {
        let entries: Vec<VoitaGroup> = parse_json(path, 1, &read_text(path)?)?;
        let groups = entries.into_iter().zip(1..).map(|(mut entry, entry_number)| {
            let (index, count) = (entry.true_ind, entry.dst.len());
            let group = if index < count {
                entry.dst.swap(0, index);
                let group = ContrastiveGroup::parse(&entry.src, &entry.dst, "_eos");
                group.map(|group| ContrastiveGroup { distance: entry.ctx_dist, ..group })
            } else {
                Err(format!("`true_ind` is {index}, but `dst` has {count} entries"))
            };
            group.map_err(|reason| ReadError::new(path, format!("entry {entry_number}: {reason}")))
        });
        Self::try_new(path, ["en", "ru"], groups.collect::<Result<_, _>>()?)
    }

    /// Returns a copy with all context removed.
    pub fn without_context(&self) -> Self {
        let mut set = self.clone();
        set.groups.iter_mut().for_each(|group| group.context.clear());
        set
    }

    /// Returns a copy in which the contexts are rotated by half the group count. The resulting loss
    /// of accuracy measures how much a model uses the content of its context.
    pub fn with_other_context(&self) -> Self {
        let mut set = self.clone();
        let others = self.groups.iter().cycle().skip(self.groups.len() / 2);
        zip(&mut set.groups, others)
            .for_each(|(group, other)| group.context = other.context.clone());
        set
    }

    /// Returns the accuracy per pronoun and per distance. `correct` has one entry per group.
    pub fn compute_accuracy_by_category(&self, correct: &[bool]) -> BTreeMap<String, f64> {
        let mut categories: BTreeMap<String, Vec<bool>> = BTreeMap::new();
        for (group, &is_correct) in self.groups.iter().zip(correct) {
            let distance = group.distance.map(|distance| format!("distance_{distance}"));
            for name in group.find_pronoun().map(str::to_owned).into_iter().chain(distance) {
                categories.entry(name).or_default().push(is_correct);
            }
        }
        categories.into_iter().map(|(name, correct)| (name, compute_accuracy(&correct))).collect()
    }

    fn try_new(
        path: &Path,
        codes: [&str; 2],
        groups: Vec<ContrastiveGroup>,
    ) -> Result<Self, ReadError> {
        if groups.is_empty() {
            return Err(ReadError::new(path, "the set contains no groups"));
        }
        let [from, to] = parse_languages(codes);
        Ok(Self { from, to, groups })
    }
}

impl ContrastiveGroup {
    fn parse(source: &str, targets: &[String], separator: &str) -> Result<Self, String> {
        let split_sentences = |line: &str| {
            let mut sentences: Vec<_> =
                line.split(separator).map(|sentence| sentence.trim().to_owned()).collect();
            (sentences.pop().unwrap_or_default(), sentences)
        };
        let (source, source_context) = split_sentences(source);
        let (targets, mut contexts): (Vec<_>, Vec<_>) =
            targets.iter().map(|line| split_sentences(line)).unzip();
        let (target_count, context_count) = (targets.len(), source_context.len());
        if target_count < 2 {
            return Err(format!("a group needs at least 2 translations, but has {target_count}"));
        }
        if contexts.iter().any(|context| context.len() != context_count) {
            return Err(format!("each translation must have {context_count} context sentences"));
        }
        let context = source_context.into_iter().zip(contexts.swap_remove(0));
        let context = context.filter(|(source, target)| !source.is_empty() && !target.is_empty());
        Ok(Self { context: context.collect(), source, targets, distance: None })
    }
}
