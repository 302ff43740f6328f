storage: null
output_dir: /tmp/loco-ray-release/finished
data_dir: /tmp/loco-ray-release
cache_dir: /tmp/quiet-ray-home/.cache/loco-ray
name: job
seed: 0
data:
  rules: rules.yaml
  facts: facts.csv
  test_facts: null
  train_on: all
  train_share: 1.0
  validation_subjects: 0.0
  test_subjects: 0.2
  negatives: 0.0
  implied_test_facts: false
  proof_depth: null
problems: null
symmetry:
  rules: null
  held_out: []
  converses: {}
hosted: null
model:
  name: /tmp/loco-ray-release/model
  revision: null
  dtype: auto
  attention: null
  probability: normalised
  chat_template: false
  quantization: null
  prefix_tree: true
  batch_tokens: null
prompts:
  train:
  - true-false
  evaluate: null
  also_evaluate: []
  custom: {}
objectives:
  joint: 1.0
packing:
  statements: 4
  ground: known
  sample_vacuous: false
  factorise: false
  residual_budget: 0.1
  largest_component: 256
compiler:
  seconds: 60.0
  memory_mb: 2048
  actors: 2
train:
  method: lora
  lora:
    rank: 2
    alpha: 32.0
    dropout: 0.0
    targets: all-linear
  epochs: 3
  max_steps: null
  learning_rate: 0.01
  warmup: 1.0
  schedule: linear
  weight_decay: 0.01
  clip: null
  packs_per_step: 2
  packs_per_batch: 2
  gradient_checkpointing: false
  checkpoint_steps: 4
  label_weight: 0.1
  anchor: null
evaluation:
  split: test
  subjects: null
  facts_per_subject: null
  adapter: null
  base: true
  answers: probability
  new_tokens: 4
  temperature: 1.0
  rules_in_prompt: 0
correction:
  methods:
  - exact
  abstain_below: 0.0
  nli_model: cross-encoder/nli-deberta-v3-xsmall
  batch: 100
  across_subjects: false
  tune: false
  flip:
    score: weighted
    min_score: null
    max_flips: null
    nli_weight: null
  maxsat:
    beta: 0.753
    threshold: 0.855
perplexity: null
gate: null
resources:
  workers: 1
  replicas: 1
  cpus: 1
  gpu: false
  restarts: 3
  wait_seconds: 1800.0
  shared_disk: false
tracking:
  experiment: loco-ray
