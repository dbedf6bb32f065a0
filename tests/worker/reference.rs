//! A naive f64 implementation of the network and its context methods. It shares only the weights
//! with the library.

use std::collections::HashMap;
use std::iter::zip;

use sidetalk::TokenId;
use sidetalk::internal::network::SegmentEncoding;
use sidetalk::internal::search::Prompt;
use sidetalk::internal::testing::TinyModel;

type Row = Vec<f64>;

pub struct ReferenceNetwork<'a> {
    spec: &'a TinyModel,
    tensors: HashMap<String, Row>,
    /// Attention weights, indexed by `[layer * head_count + head][query][key]`, of the encoder.
    pub attention: Vec<Vec<Row>>,
    /// The same for the decoder's cross-attention.
    pub cross_attention: Vec<Vec<Row>>,
}

fn add(left: &[Row], right: &[Row]) -> Vec<Row> {
    zip(left, right).map(|(left, right)| zip(left, right).map(|(a, b)| a + b).collect()).collect()
}

fn dot(left: &[f64], right: &[f64]) -> f64 {
    zip(left, right).map(|(a, b)| a * b).sum()
}

fn softmax(scores: Row) -> Row {
    let total: f64 = scores.iter().map(|score| score.exp()).sum();
    scores.iter().map(|score| score.exp() / total).collect()
}

fn compute_sinusoids(row: usize, width: usize) -> Row {
    let half = width / 2;
    let angle = |index| row as f64 / 10000_f64.powf(index as f64 / (half - 1) as f64);
    (0..half).map(angle).map(f64::sin).chain((0..half).map(angle).map(f64::cos)).collect()
}

impl<'a> ReferenceNetwork<'a> {
    pub fn new(spec: &'a TinyModel) -> Self {
        let tensors = spec.generate_weights().into_iter().map(|(parameter, values)| {
            (parameter.name(), values.into_iter().map(f64::from).collect())
        });
        Self {
            spec,
            tensors: tensors.collect(),
            attention: Vec::new(),
            cross_attention: Vec::new(),
        }
    }

    /// Returns the total log-probability of `target` and the end token.
    pub fn score_target(&mut self, prompt: &Prompt, target: &[TokenId]) -> f64 {
        let mut source = self.encode(&prompt.source);
        if !prompt.context.is_empty() {
            let context = Vec::from_iter(prompt.context.iter().map(|tokens| self.encode(tokens)));
            source = source.iter().map(|state| self.apply_context(state, &context)).collect();
        }
        let tokens = [&prompt.start, &prompt.prefix, target].concat();
        let states = self.run_stack("decoder", &tokens, Some(&source));
        let target_states = &states[tokens.len() - target.len() - 1..];
        let log_probability = |(state, token): (&Row, &TokenId)| {
            let rows = self.tensors["shared.weight"].chunks(state.len());
            softmax(rows.map(|row| dot(row, state)).collect())[token.index()].ln()
        };
        zip(target_states, target.iter().chain([&TokenId::END])).map(log_probability).sum()
    }

    pub fn encode(&mut self, tokens: &[TokenId]) -> Vec<Row> {
        self.run_stack("encoder", tokens, None)
    }

    fn run_stack(&mut self, stack: &str, tokens: &[TokenId], source: Option<&[Row]>) -> Vec<Row> {
        let (width, encodings) = (self.spec.hidden_size, self.encode_positions(tokens));
        let embed = |token: &TokenId| {
            let row = &self.tensors["shared.weight"][token.index() * width..][..width];
            row.iter().map(|value| value * (width as f64).sqrt()).collect()
        };
        let mut states: Vec<Row> = tokens.iter().map(embed).collect();
        for layer in 0..self.spec.stack.layer_count {
            let name = |part| format!("{stack}.layers.{layer}{part}");
            if layer == 0 || self.spec.positions.persistent {
                states = add(&states, &encodings);
            }
            let normed = self.apply_norm(&name(".self_attn_layer_norm"), &states);
            let (attended, weights) =
                self.attend(&name(".self_attn"), &normed, &normed, source.is_some());
            states = add(&states, &attended);
            if let Some(source) = source {
                let normed = self.apply_norm(&name(".encoder_attn_layer_norm"), &states);
                let (attended, weights) =
                    self.attend(&name(".encoder_attn"), &normed, source, false);
                states = add(&states, &attended);
                self.cross_attention.extend(weights);
            } else {
                self.attention.extend(weights);
            }
            let normed = self.apply_norm(&name(".final_layer_norm"), &states);
            states = add(&states, &self.apply_feed_forward(&name(""), &normed));
        }
        self.apply_norm(&format!("{stack}.layer_norm"), &states)
    }

    /// A separator belongs to the preceding sentence. Segments count backwards from the last one.
    fn encode_positions(&self, tokens: &[TokenId]) -> Vec<Row> {
        let TinyModel { hidden_size: width, positions, context, .. } = *self.spec;
        let separator = context.separator();
        let sentences = Vec::from_iter(tokens.split_inclusive(|&token| Some(token) == separator));
        // If `tokens` ends with a separator, the current sentence is empty.
        let last = sentences.len() - usize::from(tokens.last().copied() != separator);
        let sentence_indices =
            sentences.iter().enumerate().flat_map(|(index, sentence)| vec![index; sentence.len()]);
        let encode_position = |(index, sentence): (usize, usize)| {
            let (row, distance) = (2 + index + sentence * positions.shift, last - sentence);
            let distance = distance.min(context.max_turns());
            let part = positions.segment_width.unwrap_or(width);
            let segment = match positions.segments {
                None => vec![0.0; part],
                Some(SegmentEncoding::OneHot) => {
                    (0..part).map(|channel| f64::from(channel == distance)).collect()
                }
                Some(SegmentEncoding::Sinusoidal) => compute_sinusoids(distance + 1, part),
                Some(SegmentEncoding::Learned) => {
                    self.tensors["segments.weight"][distance * part..][..part].to_vec()
                }
            };
            match positions.segment_width {
                Some(part) => [compute_sinusoids(row, width - part), segment].concat(),
                None => add(&[compute_sinusoids(row, width)], &[segment]).remove(0),
            }
        };
        sentence_indices.enumerate().map(encode_position).collect()
    }

    /// Applies hierarchical attention and the gate to one token's `state`.
    fn apply_context(&self, state: &Row, context: &[Vec<Row>]) -> Row {
        let (query, name) = (std::slice::from_ref(state), |part| format!("encoder.context{part}"));
        let summarize = |sentence: &Vec<Row>| {
            let attended = self.attend(&name(".word_attn"), query, sentence, false).0;
            self.apply_norm(&name(".word_attn_layer_norm"), &attended)
        };
        let summaries = Vec::from_iter(context.iter().flat_map(summarize));
        let attended = self.attend(&name(".sentence_attn"), query, &summaries, false).0;
        let normalized = self.apply_norm(&name(".sentence_attn_layer_norm"), &attended);
        let transformed = add(&normalized, &self.apply_feed_forward(&name(""), &normalized));
        let context_vector = self.apply_norm(&name(".final_layer_norm"), &transformed);
        let source_term = self.apply_linear(&name(".gate.source"), query);
        let logits = add(&source_term, &self.apply_linear(&name(".gate.context"), &context_vector));
        let gates = logits[0].iter().map(|logit| 1.0 / (1.0 + (-logit).exp()));
        let inputs = zip(gates, zip(state, &context_vector[0]));
        inputs.map(|(gate, (source, context))| (1.0 - gate) * source + gate * context).collect()
    }

    /// Returns the attention output and the weights of each head.
    fn attend(
        &self,
        name: &str,
        queries: &[Row],
        keys: &[Row],
        is_causal: bool,
    ) -> (Vec<Row>, Vec<Vec<Row>>) {
        let [queries, keys, values] = [("q", queries), ("k", keys), ("v", keys)]
            .map(|(part, rows)| self.apply_linear(&format!("{name}.{part}_proj"), rows));
        let head_size = self.spec.hidden_size / self.spec.stack.head_count;
        let (mut attended, mut heads) = (vec![Row::new(); queries.len()], Vec::new());
        for start in (0..self.spec.hidden_size).step_by(head_size) {
            let mut head = Vec::new();
            for (index, query) in queries.iter().enumerate() {
                let visible_keys = &keys[..if is_causal { index + 1 } else { keys.len() }];
                let score = |key: &Row| {
                    dot(&query[start..][..head_size], &key[start..]) / (head_size as f64).sqrt()
                };
                let weights = softmax(visible_keys.iter().map(score).collect());
                let weighted_sum = |channel: usize| {
                    zip(&weights, &values).map(|(weight, row)| weight * row[channel]).sum::<f64>()
                };
                attended[index].extend((start..start + head_size).map(weighted_sum));
                head.push(weights);
            }
            heads.push(head);
        }
        (self.apply_linear(&format!("{name}.out_proj"), &attended), heads)
    }

    fn apply_feed_forward(&self, layer: &str, rows: &[Row]) -> Vec<Row> {
        let mut hidden = self.apply_linear(&format!("{layer}.fc1"), rows);
        hidden.iter_mut().flatten().for_each(|value| *value = value.max(0.0));
        self.apply_linear(&format!("{layer}.fc2"), &hidden)
    }

    fn apply_linear(&self, name: &str, rows: &[Row]) -> Vec<Row> {
        let [weight, bias] = self.get_parameters(name);
        let apply =
            |row: &Row| zip(weight.chunks(row.len()), bias).map(|(w, b)| dot(w, row) + b).collect();
        rows.iter().map(apply).collect()
    }

    fn apply_norm(&self, name: &str, rows: &[Row]) -> Vec<Row> {
        let [weight, bias] = self.get_parameters(name);
        let apply = |row: &Row| {
            let mean = row.iter().sum::<f64>() / row.len() as f64;
            let variance = dot(row, row) / row.len() as f64 - mean * mean;
            let normalized = row.iter().map(|value| (value - mean) / (variance + 1e-5).sqrt());
            zip(normalized, zip(weight, bias)).map(|(x, (w, b))| x * w + b).collect()
        };
        rows.iter().map(apply).collect()
    }

    fn get_parameters(&self, name: &str) -> [&Row; 2] {
        ["weight", "bias"].map(|part| &self.tensors[&format!("{name}.{part}")])
    }
}
