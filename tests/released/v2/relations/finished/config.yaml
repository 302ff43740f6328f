storage: null
output_dir: /tmp/loco-ray-release/relations/finished
data_dir: /tmp/loco-ray-release/relations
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
  test_items: null
  columns:
    subject: null
    text: null
    labels: null
    split: null
    object: null
    group: null
    context: null
  unlisted: 'false'
  facts: facts.csv
  test_facts: null
  unlabelled: null
  train_on: all
  train_share: 1.0
  validation_subjects: 0.0
  validation_share: 0.0
  test_subjects:
  - q2
  - q3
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
  name: /tmp/loco-ray-release/model
  revision: null
  readout: ask
  dtype: auto
  attention: null
  probability: normalised
  chat_template: false
  negations: false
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
  residual_budget: 0.1
  negatives: null
  partial_weight: 1.0
  unlabelled_weight: 0.15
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
  start_from: null
  epochs: 8
  max_steps: 8
  learning_rate: 0.01
  head_learning_rate: 0.003
  warmup: 1.0
  schedule: linear
  weight_decay: 0.01
  clip: 1.0
  packs_per_step: 2
  packs_per_batch: 2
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
  held_out: 4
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
