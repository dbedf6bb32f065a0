//! Tests each layout and encoding on a task that requires context: translating a pronoun whose
//! antecedent is one or two turns earlier.

use std::iter::zip;

use candle_core::Device;
use fastrand::Rng;
use serde_json::json;
use sidetalk::internal::context::{TokenizedPair, build_window};
use sidetalk::internal::format::Precision::{F32, Q4, Q8};
use sidetalk::internal::network::Parameter;
use sidetalk::internal::search::{self, Prompt};
use sidetalk::{Conversation, Interrupt, Message, TokenId, Translator, Worker};
use sidetalk_checkpoint::Checkpoint;
use sidetalk_train::kernels::{CandleKernels, Precision};
use sidetalk_train::network::Example;

use crate::gradients::{create_cpu, load_model};
use crate::layouts::parse_languages;
use crate::{NEW_MODEL, Project};

const PRONOUNS: [&str; 3] = ["Er", "Sie", "Es"];
/// The gender of noun `i` is that of `PRONOUNS[i % 3]`.
const NOUNS: [&str; 9] = ["table", "lamp", "book", "chair", "door", "car", "hat", "cup", "bed"];
const GERMAN_NOUNS: [&str; 9] =
    ["Tisch", "Lampe", "Buch", "Stuhl", "Tür", "Auto", "Hut", "Tasse", "Bett"];
const ARTICLES: [&str; 3] = ["der", "die", "das"];
const QUESTION_PREFIXES: [[&str; 2]; 2] = [["Where is", "Wo ist"], ["How is", "Wie ist"]];
const FILLERS: [&[[&str; 2]]; 3] = [&[], &[["Tell me.", "Sag mal."]], &[["I wonder.", "Nun ja."]]];
const PREDICATES: [[&str; 2]; 4] =
    [["here", "hier"], ["old", "alt"], ["new", "neu"], ["gone", "weg"]];
const STAGE: &str = "steps = 300\naccumulate = 1\ndropout = 0.0\noptimizer = 'muon'";

/// Ana's German turns and the predicate of Ben's English reply. Each pair is `[english, german]`.
#[derive(Clone)]
struct Chat {
    previous_turns: Vec<[String; 2]>,
    predicate: [&'static str; 2],
    gender: usize,
}

impl Chat {
    fn format_source(&self) -> String {
        format!("It is {}.", self.predicate[0])
    }

    fn format_target(&self, gender: usize) -> String {
        format!("{} ist {}.", PRONOUNS[gender], self.predicate[1])
    }

    fn format_jsonl(&self, id: usize) -> String {
        let turns = self.previous_turns.iter().cloned();
        let turns = turns.map(|[english, german]| ("ana", "de", "en", german, english));
        let reply = ("ben", "en", "de", self.format_source(), self.format_target(self.gender));
        let format_line = |(speaker, from, to, text, translation)| {
            let turn = json!({
                "conversation": id.to_string(), "speaker": speaker, "from": from, "to": to,
                "text": text, "translation": translation,
            });
            format!("{turn}\n")
        };
        turns.chain([reply]).map(format_line).collect()
    }

    /// Returns the prompt and the three candidate targets, the correct one first.
    fn build_prompt(&self, model: &sidetalk::Model) -> (Prompt, [Vec<TokenId>; 3]) {
        let (encode, [from, to]) = (|text: &str| model.tokenizer().encode(text), parse_languages());
        let tokenize_pair = |[source, target]: &[String; 2]| TokenizedPair {
            source: encode(source),
            target: encode(target),
            written_in_target: true,
        };
        let context = Vec::from_iter(self.previous_turns.iter().map(tokenize_pair));
        let window = build_window(model.info().context, &context, &encode(&self.format_source()));
        let targets =
            [0, 1, 2].map(|offset| encode(&self.format_target((self.gender + offset) % 3)));
        (model.build_windowed_prompt(from, to, window).unwrap(), targets)
    }
}

/// Returns a project with 144 training chats, and 72 held-out chats.
fn create_task() -> (Project, Vec<Chat>) {
    let [mut training, mut held_out] = [Vec::new(), Vec::new()];
    for index in 0..216 {
        let [noun, prefix, filler, predicate] =
            [index % 9, index / 9 % 2, index / 18 % 3, index / 54];
        let [english, german] = QUESTION_PREFIXES[prefix];
        let german = format!("{german} {} {}?", ARTICLES[noun % 3], GERMAN_NOUNS[noun]);
        let mut previous_turns = vec![[format!("{english} the {}?", NOUNS[noun]), german]];
        previous_turns.extend(FILLERS[filler].iter().map(|pair| pair.map(str::to_owned)));
        let is_held_out = (noun / 3 + prefix + filler + predicate) % 3 == 0;
        let chats = if is_held_out { &mut held_out } else { &mut training };
        chats.push(Chat { previous_turns, predicate: PREDICATES[predicate], gender: noun % 3 });
    }
    let project = Project::new();
    let lines = zip(&training, 0..).map(|(chat, index)| chat.format_jsonl(index));
    project.write_file("chats.jsonl", &String::from_iter(lines));
    (project, held_out)
}

fn score_chats(model: &sidetalk::Model, chats: &[Chat]) -> Vec<f32> {
    let mut worker = Worker::new(model, &Default::default()).unwrap();
    let prompts = chats.iter().map(|chat| chat.build_prompt(model));
    let score = |(prompt, targets): (_, [_; 3])| {
        search::score_targets(&mut worker, &prompt, &targets, &Interrupt::default()).unwrap()
    };
    prompts.flat_map(score).collect()
}

fn compute_accuracy(model: &sidetalk::Model, chats: &[Chat]) -> f32 {
    let scores = score_chats(model, chats);
    let correct = scores.chunks(3).filter(|scores| scores[0] > scores[1].max(scores[2]));
    correct.count() as f32 / chats.len() as f32
}

/// Returns the fraction of `chats` for which the translator's output equals the reference.
fn compute_translation_accuracy(model: &sidetalk::Model, chats: &[Chat]) -> f32 {
    let (mut translator, [english, german]) = (Translator::new(model).unwrap(), parse_languages());
    let is_correct = |chat: &&Chat| {
        let mut conversation = Conversation::new();
        let mut translate_message = |speaker, text: &str, from, to| {
            let message = Message { from: Some(from), ..Message::new(text, speaker, text) };
            translator.translate(&mut conversation, &message, to, &Default::default()).unwrap().text
        };
        for [_, text] in &chat.previous_turns {
            translate_message("ana", text, german, english);
        }
        let actual = translate_message("ben", &chat.format_source(), english, german);
        actual == chat.format_target(chat.gender)
    };
    chats.iter().filter(is_correct).count() as f32 / chats.len() as f32
}

fn assert_task_solved(project: &Project, checkpoint: &Checkpoint, chats: &[Chat], name: &str) {
    let [f32_model, quantized @ ..] =
        [F32, Q8, Q4].map(|precision| project.convert(checkpoint, precision));
    let mut rng = Rng::with_seed(1);
    let replace_context = |chat: &Chat| Chat {
        previous_turns: chats[rng.usize(..chats.len())].previous_turns.clone(),
        ..chat.clone()
    };
    let shuffled = Vec::from_iter(chats.iter().cycle().take(3 * chats.len()).map(replace_context));
    let accuracies = [
        compute_accuracy(&f32_model, chats),
        compute_accuracy(&quantized[0], chats),
        compute_accuracy(&quantized[1], chats),
        compute_translation_accuracy(&f32_model, chats),
    ];
    let shuffled_accuracy = compute_accuracy(&f32_model, &shuffled);

    // A batch may mix examples with and without context.
    let mut mixed = chats.to_vec();
    mixed.iter_mut().step_by(5).for_each(|chat| chat.previous_turns.clear());
    let prompts = mixed.iter().map(|chat| chat.build_prompt(&f32_model));
    let examples = prompts
        .flat_map(|(prompt, targets)| targets.map(|target| Example::new(prompt.clone(), &target)));
    let (examples, expected) = (Vec::from_iter(examples), score_chats(&f32_model, &mixed));
    let cpu = load_model(create_cpu(), checkpoint, None);
    let candle = load_model(CandleKernels::new(Device::Cpu, Precision::F32), checkpoint, None);
    let actual = [cpu.score_examples(&examples), candle.score_examples(&examples)];
    let pairs = actual.into_iter().flat_map(|scores| zip(scores.unwrap(), &expected));
    let errors = pairs.map(|(actual, expected)| (actual - expected).abs());
    let max_error = errors.max_by(f32::total_cmp).unwrap();

    let report =
        format!("{name:?}: {accuracies:?}, shuffled {shuffled_accuracy}, error {max_error}");
    println!("{report}");
    assert!(accuracies.iter().all(|&accuracy| accuracy >= 0.95), "{report}");
    assert!((shuffled_accuracy - 1.0 / 3.0).abs() < 0.08 && max_error < 1e-3, "{report}");
}

#[test]
fn each_concatenation_layout_resolves_pronouns() {
    let (project, chats) = create_task();
    let contexts = [
        "layout = 'k-to-k'",
        "layout = 'k-to-1'",
        "layout = 'k-to-1'\nuntranslated = true",
        "layout = 'k-to-1'\npositions = { shift = 5, segments = 'learned' }",
        "positions = { shift = 5 }",
        "positions = { shift = 5, persistent = true }",
        "positions = { segments = 'one-hot' }",
        "positions = { segments = 'sinusoidal' }",
        "positions = { segments = 'learned' }",
        "positions = { segments = 'one-hot', segment_width = 4, persistent = true }",
        "positions = { segments = 'sinusoidal', segment_width = 4, persistent = true }",
        "positions = { segments = 'learned', segment_width = 4, persistent = true }",
    ];
    for (index, context) in contexts.into_iter().enumerate() {
        let tables = format!("{NEW_MODEL}\n[context]\n{context}");
        let checkpoint = project.train(&index.to_string(), &tables, STAGE).unwrap();
        assert_task_solved(&project, &checkpoint, &chats, context);
    }
}

#[test]
fn context_module_on_a_frozen_base_resolves_pronouns() {
    let (project, chats) = create_task();
    let tables = format!("{NEW_MODEL}\n[context]\nlayout = 'sentence'");
    let base = project.train("base", &tables, STAGE).unwrap();
    let mut without_context = chats.clone();
    without_context.iter_mut().for_each(|chat| chat.previous_turns.clear());
    let expected = score_chats(&project.convert(&base, F32), &without_context);
    let format_tables =
        |keys| format!("model.base = 'base'\n[context]\nlayout = 'multi-encoder'\n{keys}");

    for (output, keys) in [("own", "untranslated = false"), ("other", "untranslated = true")] {
        let checkpoint = project.train(output, &format_tables(keys), STAGE).unwrap();
        assert_task_solved(&project, &checkpoint, &chats, keys);
        for spec in Parameter::list_all(base.config()) {
            assert_eq!(checkpoint.read_tensor(&spec).unwrap(), base.read_tensor(&spec).unwrap());
        }
        assert_eq!(score_chats(&project.convert(&checkpoint, F32), &without_context), expected);
    }

    // A new module's gate is nearly closed, so context barely changes the scores.
    let new = project.train("new", &format_tables(""), "steps = 1\nwarmup = 1000").unwrap();
    let scores = score_chats(&project.convert(&new, F32), &chats);
    assert!(zip(scores, expected).all(|(score, expected)| (score - expected).abs() < 0.1));
}

#[test]
fn untrainable_context_module_is_rejected() {
    let project = Project::new();
    let tables = format!("{NEW_MODEL}\n[context]\npositions.segments = 'one-hot'");
    project.train("coded", &tables, "steps = 1").unwrap();
    project.train("plain", NEW_MODEL, "steps = 1").unwrap();
    project.write_file("pairs.tsv", "Hello.\tHallo.\nWhere?\tWo?\n");
    let pairs = "corpora.pairs = { format = 'tsv', path = 'pairs.tsv', from = 'en', to = 'de' }";
    let sentence_stage = "[[stages]]\nsteps = 1\nrate = 0.1\ntrain = [{ corpus = 'pairs' }]";
    for (model, second_stage, expected) in [
        ("model.base = 'coded'", "", "`model.base` requires segment encodings"),
        ("model.base = 'plain'", sentence_stage, "stage 2: \"multi-encoder\" needs chats"),
        ("model.base = 'plain'\ncontext.positions.shift = 8", "", "need the layout"),
    ] {
        let tables = format!("context.layout = 'multi-encoder'\n{pairs}\n{model}");
        let error =
            project.train("out", &tables, &format!("steps = 1\n{second_stage}")).err().unwrap();
        assert!(error.to_string().contains(expected), "{error}");
    }
}
