# The paper's SUPER objective, one rule at a time, from calibration's T1 facts; evaluated on all of silver.
data_dir: data
data:
  rules: beliefbank/constraints_v2.json
  facts: beliefbank/calibration_facts.json
  test_facts: beliefbank/silver_facts.json
  train_on: t1
model:
  name: HuggingFaceTB/SmolLM2-135M-Instruct
prompts: {train: true-false}
objectives: super
train:
  epochs: 1
  learning_rate: 7e-4
  packs_per_step: 4
  packs_per_batch: 4
  label_weight: 0  # Answers are read as probabilities here, so writing them is not taught.
evaluation:
  unlabelled: 0  # As in the paper, only what has a fact is asked.
