# All of BeliefBank's rules at once, from the T1 facts of its 7 calibration subjects; evaluated on its 85 silver ones.
data_dir: data
data:
  rules: beliefbank/constraints_v2.json
  facts: beliefbank/calibration_facts.json
  test_facts: beliefbank/silver_facts.json
  train_on: t1
model:
  name: HuggingFaceTB/SmolLM2-135M-Instruct
prompts: {train: true-false}
objectives: joint
train:
  epochs: 4
  label_weight: 0  # Answers are read as probabilities here, so writing them is not taught.
evaluation:
  unlabelled: 0  # As in the paper, only what has a fact is asked.
