# SUPER as in super-cpu.yaml, but an epoch is the rules whose antecedent may be true and as many packs of the rest.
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
packing:
  sample_vacuous: true
  residual_budget: 1
train:
  epochs: 4
  label_weight: 0  # Answers are read as probabilities here, so writing them is not taught.
evaluation:
  unlabelled: 0  # As in the paper, only what has a fact is asked.
