# Contrastive Consistency Tuning of a small encoder, on generated problems that a SAT solver labels.
# For the other arms, add objectives=vanilla or objectives=augmented.
problems:
  generate: 1000
  test_share: 0.2
  pairs_per_problem: 2
  pairs_per_pack: 4
model:
  name: cross-encoder/nli-MiniLM2-L6-H768
objectives: cct
train:
  epochs: 1
  warmup: 0.1
