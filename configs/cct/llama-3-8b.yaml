# The settings of the CCT paper's Table 2. It needs a GPU and the qlora extra, and has not been run at this size.
data_dir: data
problems:
  train: [folio/folio-train.jsonl, proofwriter/train.json]
  test:
    folio: folio/folio-validation.jsonl
    proofwriter: proofwriter/dev.json
    ar-lsat: ar-lsat/test.json
  train_size: 2000
  # The paper cuts texts at 128 tokens, which takes the question off most ProofWriter problems. Nothing is cut here:
  # max_tokens=128 leaves such problems out, and with form=sentence the pairs are the paper's lone sentences.
  max_tokens: 512
  pairs_per_pack: 32
  consistency_weight: 0.4
model:
  name: meta-llama/Meta-Llama-3-8B
  quantization: nf4
  dtype: bfloat16
objectives: cct
train:
  lora:
    rank: 16
    alpha: 32
    dropout: 0.1
    targets: [q_proj, k_proj, v_proj, o_proj, gate_proj, up_proj, down_proj]
  epochs: 1
  learning_rate: 2e-4
  schedule: linear
  warmup: 0.1
  packs_per_step: 4  # 128 pairs a step,
  packs_per_batch: 1  # 32 at a time.
  gradient_checkpointing: true
