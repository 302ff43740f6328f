# Tunes a 135M model on a small rule base about animals and plants, in a few minutes on a laptop.
# Training is told only each subject's class; the rules supply the rest. The test subjects are never seen.
data:
  rules: package:demo/rules.yaml
  facts: package:demo/facts.csv
model:
  name: HuggingFaceTB/SmolLM2-135M-Instruct
objectives: joint
packing:
  statements: 8
train:
  epochs: 3
  packs_per_step: 4
  packs_per_batch: 4
