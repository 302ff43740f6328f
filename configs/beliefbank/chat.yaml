# As cpu.yaml, but in varied forms, chat among them, and also under the rules alone on nouns that have no facts.
data_dir: data
data:
  rules: beliefbank/constraints_v2.json
  facts: beliefbank/calibration_facts.json
  test_facts: beliefbank/silver_facts.json
  unlabelled: configs/beliefbank/nouns.txt  # Model-written. None is a subject of BeliefBank's facts.
  train_on: t1
model:
  name: HuggingFaceTB/SmolLM2-135M-Instruct
prompts:
  train: varied-wide
objectives: joint
packing:
  residual_budget: 0.25
  unlabelled_weight: 0.3
train:
  epochs: 4
evaluation:
  unlabelled: 0  # As in the paper, only what has a fact is asked.
  held_out: 2550  # Thirty facts of each subject.
