//! The forward pass of GPT-2 (pre-norm) and XLM-RoBERTa (post-norm).

use std::collections::HashMap;
use std::path::Path;

use candle_core::{D, DType, Device, Error, Result, Tensor};
use serde::Deserialize;

/// The number of tokens per forward pass, enough to amortize reading the weights.
const BATCH_TOKENS: usize = 512;
/// Bounds memory: one row of logits has up to 250,000 values.
const MAX_LOGIT_ROWS: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Architecture {
    Gpt2,
    XlmRoberta,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Activation {
    Gelu,
    GeluNew,
}

/// The required keys of `config.json`, with GPT-2's names as aliases.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Config {
    #[serde(rename = "model_type")]
    pub architecture: Architecture,
    pub bos_token_id: u32,
    pub eos_token_id: u32,
    #[serde(alias = "n_layer")]
    num_hidden_layers: usize,
    #[serde(alias = "n_head")]
    num_attention_heads: std::num::NonZeroUsize,
    #[serde(alias = "layer_norm_epsilon")]
    layer_norm_eps: f64,
    #[serde(alias = "activation_function")]
    hidden_act: Activation,
}

/// An input sequence, and the `(position, token)` pairs whose probability to compute.
pub struct Query {
    pub tokens: Vec<u32>,
    pub targets: Vec<(usize, u32)>,
}

/// The weight and bias of a layer norm, or of a linear layer with shape `[inputs, outputs]`.
struct Affine(Tensor, Tensor);

struct Layer {
    /// The concatenated query, key and value projections.
    qkv_proj: Affine,
    out_proj: Affine,
    up_proj: Affine,
    down_proj: Affine,
    norms: [Affine; 2],
}

pub struct Transformer {
    config: Config,
    embedding: Tensor,
    positions: Tensor,
    /// The final norm of GPT-2, or the embedding norm of XLM-RoBERTa.
    norm: Affine,
    layers: Vec<Layer>,
    /// XLM-RoBERTa's last linear layer, norm and output bias.
    head: Option<(Affine, Affine, Tensor)>,
}

/// The tensors of a file. Lookups accept the name prefix that only some checkpoints have.
struct Tensors(HashMap<String, Tensor>);

impl Tensors {
    fn get(&self, name: &str) -> Result<Tensor> {
        let names = ["", "transformer.", "roberta."].map(|prefix| format!("{prefix}{name}"));
        let tensor = names.iter().find_map(|name| self.0.get(name));
        tensor.ok_or_else(|| Error::msg(format!("missing tensor {name}")))?.to_dtype(DType::F32)
    }

    fn load_affine(&self, name: &str) -> Result<Affine> {
        Ok(Affine(self.get(&format!("{name}.weight"))?, self.get(&format!("{name}.bias"))?))
    }

    fn load_transposed(&self, name: &str) -> Result<Affine> {
        let Affine(weight, bias) = self.load_affine(name)?;
        Ok(Affine(weight.t()?, bias))
    }

    fn load_gpt2_layer(&self, index: usize) -> Result<Layer> {
        let load_affine = |name| self.load_affine(&format!("h.{index}.{name}"));
        Ok(Layer {
            qkv_proj: load_affine("attn.c_attn")?,
            out_proj: load_affine("attn.c_proj")?,
            up_proj: load_affine("mlp.c_fc")?,
            down_proj: load_affine("mlp.c_proj")?,
            norms: [load_affine("ln_1")?, load_affine("ln_2")?],
        })
    }

    fn load_roberta_layer(&self, index: usize) -> Result<Layer> {
        let prefix = format!("encoder.layer.{index}");
        let load_qkv = |kind| {
            let load_part = |part| self.get(&format!("{prefix}.attention.self.{part}.{kind}"));
            Tensor::cat(&[load_part("query")?, load_part("key")?, load_part("value")?], 0)
        };
        let load_dense = |name| self.load_transposed(&format!("{prefix}.{name}.dense"));
        let load_norm = |name| self.load_affine(&format!("{prefix}.{name}.LayerNorm"));
        Ok(Layer {
            qkv_proj: Affine(load_qkv("weight")?.t()?, load_qkv("bias")?),
            out_proj: load_dense("attention.output")?,
            up_proj: load_dense("intermediate")?,
            down_proj: load_dense("output")?,
            norms: [load_norm("attention.output")?, load_norm("output")?],
        })
    }
}

impl Transformer {
    pub fn load(path: &Path, config: Config, device: &Device) -> Result<Self> {
        let tensors = Tensors(candle_core::safetensors::load(path, device)?);
        let layers = (0..config.num_hidden_layers).map(|index| match config.architecture {
            Architecture::Gpt2 => tensors.load_gpt2_layer(index),
            Architecture::XlmRoberta => tensors.load_roberta_layer(index),
        });
        let layers = layers.collect::<Result<_>>()?;
        let transformer = if config.architecture == Architecture::Gpt2 {
            let (embedding, positions) = (tensors.get("wte.weight")?, tensors.get("wpe.weight")?);
            let norm = tensors.load_affine("ln_f")?;
            Self { config, embedding, positions, norm, layers, head: None }
        } else {
            let load_table = |name| tensors.get(&format!("embeddings.{name}_embeddings.weight"));
            // Positions start after the padding token id, and all tokens have token type 0.
            let (embedding, positions) = (load_table("word")?, load_table("position")?);
            let positions = positions.narrow(0, 2, positions.dim(0)?.saturating_sub(2))?;
            let positions = positions.broadcast_add(&load_table("token_type")?.get(0)?)?;
            let norm = tensors.load_affine("embeddings.LayerNorm")?;
            let dense = tensors.load_transposed("lm_head.dense")?;
            let head =
                (dense, tensors.load_affine("lm_head.layer_norm")?, tensors.get("lm_head.bias")?);
            Self { config, embedding, positions, norm, layers, head: Some(head) }
        };
        match transformer.positions.dims2()? {
            (count @ 0..=2, _) => candle_core::bail!("expected over 2 positions, found {count}"),
            _ => Ok(transformer),
        }
    }

    pub fn max_input_length(&self) -> usize {
        self.positions.dims()[0]
    }

    /// Returns the probability of each target of each query, in order.
    pub fn compute_probabilities(&self, mut queries: &[Query]) -> Result<Vec<f32>> {
        let mut states = Vec::new();
        let targets = queries.iter().flat_map(|query| &query.targets);
        let targets = Vec::from_iter(targets.map(|&(_, token)| token));
        while !queries.is_empty() {
            let mut token_count = 0;
            let is_full = |query: &Query| {
                token_count += query.tokens.len();
                token_count >= BATCH_TOKENS
            };
            let count = queries.iter().position(is_full).map_or(queries.len(), |last| last + 1);
            states.push(self.compute_states(&queries[..count])?);
            queries = &queries[count..];
        }
        if targets.is_empty() {
            return Ok(Vec::new());
        }
        let (states, mut probabilities) = (Tensor::cat(&states, 0)?, Vec::new());
        for tokens in targets.chunks(MAX_LOGIT_ROWS) {
            let logits =
                self.compute_logits(&states.narrow(0, probabilities.len(), tokens.len())?)?;
            let tokens = Tensor::from_slice(tokens, (tokens.len(), 1), logits.device())?;
            // Softmax as `1 / sum(exp(logit - target_logit))`. An overflow correctly gives 0.
            let ratios = logits.broadcast_sub(&logits.gather(&tokens, 1)?)?.exp()?;
            probabilities.extend(ratios.sum(1)?.recip()?.to_vec1::<f32>()?);
        }
        Ok(probabilities)
    }

    /// Returns the last layer's output at the target positions. Inputs are packed without padding.
    fn compute_states(&self, queries: &[Query]) -> Result<Tensor> {
        let gather_rows = |table: &Tensor, indices: Vec<u32>| {
            table.index_select(&Tensor::new(indices, table.device())?, 0)
        };
        let (mut tokens, mut positions, mut targets) = (Vec::new(), Vec::new(), Vec::new());
        for query in queries {
            targets.extend(query.targets.iter().map(|(index, _)| (tokens.len() + index) as u32));
            positions.extend(0..query.tokens.len() as u32);
            tokens.extend(&query.tokens);
        }
        let mut states =
            (gather_rows(&self.embedding, tokens)? + gather_rows(&self.positions, positions)?)?;
        if self.config.architecture == Architecture::XlmRoberta {
            states = self.apply_layer_norm(&states, &self.norm)?;
        }
        for Layer { qkv_proj, out_proj, up_proj, down_proj, norms } in &self.layers {
            states = self.apply_residual(&states, &norms[0], |input| {
                let attended = self.compute_attention(&qkv_proj.apply_linear(input)?, queries)?;
                out_proj.apply_linear(&attended)
            })?;
            states = self.apply_residual(&states, &norms[1], |input| {
                down_proj.apply_linear(&self.apply_activation(&up_proj.apply_linear(input)?)?)
            })?;
        }
        gather_rows(&states, targets)
    }

    fn compute_logits(&self, states: &Tensor) -> Result<Tensor> {
        let Some((dense, norm, bias)) = &self.head else {
            return self.apply_layer_norm(states, &self.norm)?.matmul(&self.embedding.t()?);
        };
        let states = self.apply_layer_norm(&dense.apply_linear(states)?.gelu_erf()?, norm)?;
        states.matmul(&self.embedding.t()?)?.broadcast_add(bias)
    }

    fn apply_residual(
        &self,
        states: &Tensor,
        norm: &Affine,
        sublayer: impl Fn(&Tensor) -> Result<Tensor>,
    ) -> Result<Tensor> {
        match self.config.architecture {
            Architecture::Gpt2 => states + sublayer(&self.apply_layer_norm(states, norm)?)?,
            Architecture::XlmRoberta => self.apply_layer_norm(&(states + sublayer(states)?)?, norm),
        }
    }

    fn compute_attention(&self, projected: &Tensor, queries: &[Query]) -> Result<Tensor> {
        let (head_count, hidden_size) =
            (self.config.num_attention_heads.get(), projected.dim(1)? / 3);
        let (mut outputs, mut start) = (Vec::new(), 0);
        for length in queries.iter().map(|query| query.tokens.len()) {
            let qkv = projected.narrow(0, start, length)?.reshape((length, 3, head_count, ()))?;
            let qkv = qkv.permute((1, 2, 0, 3))?.contiguous()?;
            let scores = qkv.get(0)?.matmul(&qkv.get(1)?.t()?)?;
            let mut scores = (scores / ((hidden_size / head_count) as f64).sqrt())?;
            if self.config.architecture == Architecture::Gpt2 {
                let causal_mask = Tensor::tril2(length, DType::F32, scores.device())?;
                scores = scores.broadcast_add(&causal_mask.log()?)?;
            }
            let weights = scores.broadcast_sub(&scores.max_keepdim(D::Minus1)?)?.exp()?;
            let weights = weights.broadcast_div(&weights.sum_keepdim(D::Minus1)?)?;
            let output = weights.matmul(&qkv.get(2)?)?.transpose(0, 1)?;
            outputs.push(output.reshape((length, hidden_size))?);
            start += length;
        }
        Tensor::cat(&outputs, 0)
    }

    fn apply_activation(&self, states: &Tensor) -> Result<Tensor> {
        match self.config.hidden_act {
            Activation::Gelu => states.gelu_erf(),
            Activation::GeluNew => states.gelu(),
        }
    }

    fn apply_layer_norm(&self, states: &Tensor, Affine(weight, bias): &Affine) -> Result<Tensor> {
        let centered = states.broadcast_sub(&states.mean_keepdim(1)?)?;
        let deviation = (centered.sqr()?.mean_keepdim(1)? + self.config.layer_norm_eps)?.sqrt()?;
        centered.broadcast_div(&deviation)?.broadcast_mul(weight)?.broadcast_add(bias)
    }
}

impl Affine {
    fn apply_linear(&self, input: &Tensor) -> Result<Tensor> {
        input.matmul(&self.0)?.broadcast_add(&self.1)
    }
}
