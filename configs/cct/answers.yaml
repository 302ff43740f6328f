# A language model's own answers to generated problems, with no head. For the other arm, add objectives=answers.
problems:
  generate: 1000
  test_share: 0.2
  pairs_per_problem: 2
  pairs_per_pack: 2
model:
  name: HuggingFaceTB/SmolLM2-135M-Instruct
prompts: {train: true-false}
objectives: {answers: 1, agree: 1}
train:
  epochs: 1
  learning_rate: 7e-4
  warmup: 0.1
