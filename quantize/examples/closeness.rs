//! Compares quantized English-German models with the f32 model on BConTrasT and Tatoeba.
//!
//! Prints one JSON object per model and dataset: the chrF of raw greedy translations, and the
//! full-vocabulary KL divergence and top-token agreement on the teacher-forced references.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde_json::json;
use sidetalk::Model;
use sidetalk_eval::corpus::{Corpus, CorpusFormat, Turn};
use sidetalk_eval::metrics::Metric;
use sidetalk_quantize::{ModelRunner, Result};
use sidetalk_terminal::run_command;

#[derive(clap::Parser)]
struct Arguments {
    /// The directory that contains bcontrast/ and tatoeba-en-de/
    data: PathBuf,
    /// The f32 model, followed by the quantized models
    #[arg(required = true)]
    models: Vec<PathBuf>,
    /// Use the development splits
    #[arg(long)]
    dev: bool,
    /// Measure the divergence on every Nth sentence
    #[arg(long, default_value_t = 4)]
    every: usize,
    /// Skip chrF, which takes most of the time
    #[arg(long)]
    no_chrf: bool,
}

fn load_datasets(data: &Path, dev: bool) -> anyhow::Result<Vec<(String, Vec<Turn>)>> {
    let [chats, pairs] = if dev {
        ["dev.json", "dev.tsv"]
    } else {
        ["test1_corpus-with_gold_references.json", "test.tsv"]
    };
    let languages = ["en".parse()?, "de".parse()?];
    let turns = |corpus: Corpus| {
        anyhow::Ok(Vec::from_iter(corpus.read()?.into_iter().flat_map(|dialogue| dialogue.turns)))
    };
    let chats = turns(Corpus::new(CorpusFormat::Bcontrast, data.join("bcontrast").join(chats)))?;
    let pairs = Corpus::new(CorpusFormat::Tsv, data.join("tatoeba-en-de").join(pairs));
    let mut pairs = turns(Corpus { from: Some(languages[0]), to: Some(languages[1]), ..pairs })?;
    pairs.extend(pairs.clone().into_iter().map(Turn::into_reversed));
    let directions = |(name, turns): (&str, Vec<Turn>)| {
        languages.map(|from| {
            let turns = turns.iter().filter(|turn| turn.from == from);
            (format!("{name} from {from}"), turns.cloned().collect())
        })
    };
    Ok([("BConTrasT", chats), ("Tatoeba", pairs)].into_iter().flat_map(directions).collect())
}

fn compute_chrf(runner: &mut ModelRunner, turns: &[Turn]) -> Result<f64> {
    let requests = turns.iter().map(|turn| runner.build_request(turn.from, turn.to, &turn.source));
    let results = runner.search_best(&requests.collect::<Result<Vec<_>>>()?, 1)?;
    let texts = Vec::from_iter(results.iter().map(|ids| runner.model.tokenizer().decode(ids)));
    let pairs = texts.iter().zip(turns).map(|(text, turn)| (&**text, &*turn.target));
    Ok(Metric::Chrf.score_corpus(pairs))
}

/// Returns the log-probabilities of the whole vocabulary at each position of the reference.
fn predict_log_probabilities(runner: &mut ModelRunner, turn: &Turn) -> Result<Vec<Vec<f32>>> {
    let prompt = runner.build_request(turn.from, turn.to, &turn.source)?.prompt;
    let target = [prompt.start.clone(), runner.model.tokenizer().encode(&turn.target)].concat();
    runner.force_decode(&prompt.source, &target)?;
    let log_softmax = |state| {
        let logits = runner.worker.compute_logits(state)?;
        let max_logit = logits[argmax(&logits)];
        let sum: f64 = logits.iter().map(|logit| f64::from((logit - max_logit).exp())).sum();
        let log_sum = max_logit + sum.ln() as f32;
        Ok(logits.iter().map(|logit| logit - log_sum).collect())
    };
    (prompt.start.len() - 1..target.len()).map(log_softmax).collect()
}

fn argmax(scores: &[f32]) -> usize {
    (0..scores.len()).max_by(|&left, &right| scores[left].total_cmp(&scores[right])).unwrap_or(0)
}

fn main() -> ExitCode {
    run_command(|Arguments { data, models, dev, every, no_chrf }| {
        let runners = models.iter().map(|path| ModelRunner::new(Model::open(path)?));
        let mut runners = runners.collect::<Result<Vec<_>>>()?;
        for (dataset, turns) in load_datasets(&data, dev)? {
            let (mut sums, mut token_count) = (vec![[0.0; 2]; runners.len()], 0.0);
            for turn in turns.iter().step_by(every) {
                let results =
                    runners.iter_mut().map(|runner| predict_log_probabilities(runner, turn));
                let results = results.collect::<Result<Vec<_>>>()?;
                for ([divergence, agreement], predictions) in sums.iter_mut().zip(&results) {
                    for (expected, actual) in results[0].iter().zip(predictions) {
                        let terms = expected.iter().zip(actual);
                        let terms = terms.map(|(log_p, log_q)| log_p.exp() * (log_p - log_q));
                        *divergence += f64::from(terms.sum::<f32>());
                        *agreement += f64::from(argmax(actual) == argmax(expected));
                    }
                }
                token_count += results[0].len() as f64;
            }
            for ((runner, path), sums) in runners.iter_mut().zip(&models).zip(sums) {
                let chrf = (!no_chrf).then(|| compute_chrf(runner, &turns)).transpose()?;
                let [divergence, agreement] = sums.map(|sum| sum / token_count);
                let row = json!({"set": dataset, "model": path, "chrf": chrf, "divergence": divergence, "agreement": agreement});
                println!("{row}");
            }
        }
        Ok(())
    })
}
