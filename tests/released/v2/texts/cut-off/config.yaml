storage: null
output_dir: /tmp/loco-ray-release/texts/cut-off
data_dir: /tmp/loco-ray-release/texts
cache_dir: /tmp/loco-ray-release/cache
backend: local
name: job
seed: 0
data:
  rules: rules.yaml
  taxonomy:
    exclusive_siblings: false
    exactly_one_child: false
    template: null
  items: items.csv
  validation_items: null
  test_items: test.csv
  columns:
    subject: null
    text: null
    labels: null
    split: null
    object: null
    group: null
    context: null
  unlisted: 'false'
  facts: null
  test_facts: null
  unlabelled: null
  train_on: all
  train_share: 1.0
  validation_subjects: 0.0
  validation_share: 0.0
  test_subjects: 0.2
  negatives: 0.0
  implied_test_facts: false
  alike_subjects: null
  proof_depth: null
texts:
  called: this text
  too_long: cut
  max_tokens: null
problems: null
symmetry:
  rules: null
  held_out: []
  converses: {}
hosted: null
model:
  name: /tmp/loco-ray-release/encoder
  revision: null
  readout: head
  dtype: auto
  attention: null
  probability: normalised
  chat_template: false
  negations: true
  quantization: null
  fast: true
  prefix_tree: true
  batch_tokens: null
prompts:
  train:
  - varied
  evaluate: null
  also_evaluate: []
  custom: {}
objectives:
  joint: 1.0
packing:
  statements: 16
  ground: known
  sample_vacuous: false
  factorise: false
  residual_budget: 2.6666666666666665
  negatives: 256
  partial_weight: 0.15
  unlabelled_weight: 0.15
  largest_component: 256
compiler:
  seconds: 60.0
  memory_mb: 2048
  actors: 2
train:
  method: full
  lora:
    rank: 16
    alpha: 32.0
    dropout: 0.0
    targets: all-linear
  start_from: null
  epochs: 150
  max_steps: 40
  learning_rate: 0.003
  head_learning_rate: 0.05
  warmup: 0.1
  schedule: linear
  weight_decay: 0.01
  clip: 1.0
  packs_per_step: 20
  packs_per_batch: 20
  gradient_checkpointing: false
  checkpoint_steps: 200
  checkpoint_seconds: 300.0
  keep: last
  label_weight: 0.1
  anchor: null
  chat_anchor: 1.0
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
  unlabelled: 10000
  held_out: 192
correction:
  methods:
  - exact
  abstain_below: 0.0
  negation_weight: 1.0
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
  cpus: null
  gpu: null
  restarts: 3
  wait_seconds: 1800.0
  shared_disk: false
tracking:
  experiment: loco-ray
