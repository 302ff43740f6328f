# Which of two objects is bigger, heavier, stronger, harder or faster, from 183 labelled pairs.
data_dir: data
data:
  rules: verbphysics/rules.yaml
  facts: verbphysics/train.csv
  test_facts: verbphysics/test.csv
model:
  name: HuggingFaceTB/SmolLM2-135M-Instruct
  negations: false
prompts:
  train: bare
  custom:
    bare: {template: "True or false? {statement}", positive: " true", negative: " false"}
objectives: joint
packing: {statements: 16, residual_budget: 0}
train:
  epochs: 5
  packs_per_step: 4
  packs_per_batch: 4
  learning_rate: 0.001
  warmup: 0.1
  hold_out: 0  # Every label trains, so `confidence` is not calibrated.
  label_weight: 0  # Answers are read as probabilities here, so writing them is not taught.
evaluation: {base: false, held_out: 0}
